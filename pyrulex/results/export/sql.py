"""One SQL CASE expression over columns named as the features.

An invalid row gets NULL, and so does an undecided one, in a branch that is marked as such.
The same text serves SQLite, DuckDB and PostgreSQL. Whatever a column's type, a number is read as a
double, as Python reads it. A flag is read as text, the one type that all others can be cast to.
NULL, NaN and empty text are missing values; where the model tells kinds of missing value apart,
NULL is the kind that X has. No test is ever NULL on a valid row, so NOT means what it says.

What the databases need, and where they differ:
- A number's column must have a numeric type in DuckDB and PostgreSQL. Sums run in Python's order. A
  constant that a database could misread is written as an integer scaled by powers of two, with its
  decimal in a comment.
- A flag's column may be Boolean, numeric or text. SQLite stores FALSE as 0, so there a -1/+1 flag
  must hold -1. SQLite also judges a flag by its first 15 digits.
- A category's column must have the model's type, since SQL cannot tell the text '2' from the number
  2. A feature whose data has both is refused.
- A date's column may be a date, a timestamp or ISO text. PostgreSQL needs its default DateStyle,
  ISO. Dates put the CASE inside a sub-query.
- Names are always quoted, so in PostgreSQL their letter case must match.
- Answers are Booleans, integers, doubles or text. Labels of mixed types become doubles if all are
  numbers, and else text.
- SQLite and DuckDB refuse a linear test of about 1,000 terms or more.
"""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import EMPTY, MISSING, NAN, OTHER
from pyrulex.errors import InputError
from pyrulex.results.export.dialect import Dialect, gap_reading, gap_readings, null_kind, takes_gap
from pyrulex.results.export.sql_dates import time_table
from pyrulex.results.export.sql_numbers import as_double, double, least_factor
from pyrulex.results.graph import Flat

_PAGE = 128  # nodes in one string; a power of two, and small since SUBSTR reads from the start
_FLAG_WORDS = ("true", "false", "t", "f", "yes", "no", "y", "n")


def _quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, mark * 2) + mark


def _one_of(left: str, options: Iterable[str]) -> str:
    first, *rest = dict.fromkeys(options)
    return f"{left} IN ({', '.join([first, *rest])})" if rest else f"{left} = {first}"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _texts(feature: Feature, value: Any) -> list[str]:
    """Return the strings that a column holding this category may give when cast to text."""
    others = []
    if isinstance(value, int | float) and value % 1 == 0:
        others = [str(value).lower(), str(int(value)), f"{int(value)}.0"]
    return [str(value), *(text for text in others if text not in feature.values)]


class Sql(Dialect):
    """Writes conditions as SQL that SQLite, DuckDB and PostgreSQL all evaluate alike."""

    true, false = "1 = 1", "1 = 0"
    negation = "NOT ({})"
    junctions: ClassVar = {"and": " AND ", "or": " OR "}
    indicator = "CASE WHEN {} THEN 1 ELSE 0 END"

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        # For each number in a sum written so far, the size up to which no such sum overflows.
        self.largest: dict[str, float] = {}
        self.taken = _folded_names(schema)
        # The column that holds each date's code.
        self.times = {f.name: self.unused(f"{f.name:.12}_code") for f in schema.features if f.time}

    def unused(self, name: str) -> str:
        """Reserve and return a quoted identifier, based on `name`, that clashes with no column."""
        while name.encode().lower() in self.taken:
            name += "_"
        self.taken[name.encode().lower()] = name
        return _quoted(name, '"')

    def name(self, feature: Feature) -> str:
        """Return the feature's column name, quoted."""
        return _quoted(feature.name, '"')

    def column(self, feature: Feature) -> str:
        number = self.times.get(feature.name) or as_double(self.name(feature))
        if feature.fill is None or feature.kind == "category":
            return number
        fill = self.literal(gap_reading(feature))
        return as_double(f"CASE WHEN {self.is_missing(feature)} THEN {fill} ELSE {number} END")

    def is_missing(self, feature: Feature) -> str:
        is_text = feature.kind == "category" and not all(map(_is_number, feature.listed))
        if "" in feature.listed:
            return f"{self.name(feature)} IS NULL"
        spellings = ["''"] if is_text else ["''", "'NaN'", "'nan'", "'-nan'"]
        return _one_of(f"COALESCE({self.text(feature)}, '')", spellings)

    def or_gap(self, feature: Feature, test: str, holds: bool) -> str:
        """Extend the SQL condition `test` to rows in which the feature is missing.

        On those rows the new condition is true if `holds`, and else false. If the feature cannot be
        missing, `test` is returned unchanged.
        """
        if not takes_gap(feature):
            return test
        gap = self.is_missing(feature)
        return f"({gap} OR {test})" if holds else f"(NOT ({gap}) AND {test})"

    def _gap_tests(self, feature: Feature) -> list[tuple[str, Any]]:
        """Return the SQL tests for a category's two kinds of missing value: NULL and ''.

        This serves models that treat the two differently. Each is a pair of the SQL condition and
        the value that the model then uses, which is None if the model rejects such a row.
        """
        readings, name, text = gap_readings(feature), self.name(feature), self.text(feature)
        is_null = f"{name} IS NULL"
        if all(_is_number(v) for v in feature.listed if v not in feature.listed_gaps):
            is_null = f"COALESCE({text}, 'NaN') IN ('NaN', 'nan', '-nan')"
        return [
            (is_null, readings.get(null_kind(feature, "SQL"))),
            (f"COALESCE({text}, 'NaN') = ''", readings.get(EMPTY)),
        ]

    def _among_with_gaps(self, feature: Feature, values: Sequence[Any]) -> str:
        gaps = self._gap_tests(feature)
        tests = [test for test, value in gaps if value in values]
        if given := [v for v in values if v is not MISSING and v not in feature.listed_gaps]:
            is_gap = self.either([test for test, _ in gaps])
            tests.append(f"(NOT {is_gap} AND {self._listed(feature, given)})")
        return self.either(tests) if tests else self.false

    def text(self, feature: Feature) -> str:
        """Return the feature's column, cast to text."""
        return f"CAST({self.name(feature)} AS TEXT)"

    def literal(self, value: Any) -> str:
        return (
            repr(value) if isinstance(value, int) and abs(value) < 2**53 else double(float(value))
        )

    def is_on(self, feature: Feature) -> str:
        on = f"LOWER(SUBSTR({self.text(feature)}, 1, 1)) IN ('1', 't', 'y')"
        return on if feature.fill is None else self.or_gap(feature, on, gap_reading(feature) > 0)

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        if feature.kind == "category" and feature.gap_values:
            return self._among_with_gaps(feature, values)
        listed = [value for value in values if value is not MISSING]
        if not listed:
            return self.is_missing(feature)
        test = self._listed(feature, listed)
        if feature.kind != "category":
            return test
        return self.or_gap(feature, test, gap_reading(feature) in values)

    def _listed(self, feature: Feature, values: Sequence[Any]) -> str:
        if not all(map(_is_number, feature.listed)):
            texts = (text for value in values for text in _texts(feature, value))
            return _one_of(self.text(feature), map(_quoted, texts))
        if any(isinstance(value, int) and abs(value) > 2**53 for value in feature.values):
            return _one_of(self.name(feature), map(repr, values))  # doubles would merge them
        return _one_of(self.column(feature), map(self.literal, values))

    def total(self, terms: list[tuple[Any, str]], op: str, bound: Any) -> str:
        """Return SQL for `sum op bound`, where the sum is of the (weight, expression) `terms`.

        PostgreSQL aborts a query on underflow or overflow. So tiny values are read as 0, and the
        largest safe size of each column is noted in `self.largest`, for the row checks to enforce.
        """
        reach = sum(abs(weight) for weight, _ in terms)
        safe = []
        for weight, factor in terms:
            if factor.startswith("CASE"):
                factor = as_double(factor)
            else:
                if reach > 1:
                    limit = sys.float_info.max / 2 / reach
                    self.largest[factor] = min(limit, self.largest.get(factor, limit))
                if 0 < abs(weight) <= 0.5:
                    least = double(least_factor(weight))
                    factor = f"CASE WHEN ABS({factor}) < {least} THEN 0 ELSE {factor} END"
            safe.append((weight, factor))
        return super().total(safe, op, bound)

    def impossible(self, feature: Feature) -> str | None:
        """Return a SQL condition that is true if a feature's column holds a value it cannot have.

        The result is None if there is nothing to check.
        """
        if feature.twins:
            raise InputError(
                f"{feature.name!r} holds {feature.twins[0]} both as text and as a number. The "
                "model tells them apart, and SQL cannot. Give the column one type in X, or export "
                "to Python"
            )
        if feature.kind == "category" and feature.gap_values:
            if OTHER not in feature.values:
                return f"NOT ({self.among(feature, feature.values)})"
            refused = [test for test, value in self._gap_tests(feature) if value is None]
            return " OR ".join(refused) or None
        possible = self._possible(feature)
        if not takes_gap(feature):
            gap = f"{self.name(feature)} IS NULL"
            gap = self.is_missing(feature) if OTHER in feature.values else gap
            return f"{gap} OR NOT ({possible})" if possible else gap
        tests = [f"NOT ({self.is_missing(feature)} OR {possible})"] if possible else []
        for kind, spellings in (NAN, ["'NaN'", "'nan'", "'-nan'"]), (EMPTY, ["''"]):
            if feature.gap_value(kind) is not MISSING:
                tests.append(_one_of(f"COALESCE({self.text(feature)}, '0')", spellings))
        return " OR ".join(tests) or None

    def _possible(self, feature: Feature) -> str:
        name, text = self.name(feature), self.text(feature)
        if feature.kind == "boolean":
            numbers = [*map(str, feature.spellings), *["-0"] * (0 in feature.spellings)]
            whole = _one_of(f"LOWER({text})", map(_quoted, [*numbers, *_FLAG_WORDS]))
            decimal = _one_of(f"RTRIM({text}, '0')", (f"'{number}.'" for number in numbers))
            return f"{whole} OR {decimal}"
        possible = []
        if feature.time:
            possible.append(f"{self.times[feature.name]} IS NOT NULL")
        elif all(map(_is_number, feature.listed)):
            # NaN sorts above every number, and in SQLite so does text that is not a number.
            limit = self.largest.get(self.column(feature))
            size = f"{limit:.0e}" if limit else repr(sys.float_info.max)
            possible.append(f"{name} BETWEEN {as_double('-' + size)} AND {as_double(size)}")
        if feature.whole:
            possible.append(f"{self.column(feature)} = ROUND({self.column(feature)})")
        if feature.listed and OTHER not in feature.values:
            possible.append(self._listed(feature, feature.listed))
        return " AND ".join(possible)


def sql_answers(flat: Flat) -> list[str]:
    """Return each leaf's answer as SQL. A CASE has one type, so mixed types all become text."""
    given = [answer for answer in flat.answers if answer is not None]

    def written(leaf: int, answer: Any) -> str:
        if kinds == {bool}:
            return str(answer).upper()
        if kinds == {int}:
            return repr(answer)
        if numbers:
            return as_double(double(float(answer)))
        return _quoted(flat.caption(leaf) if isinstance(answer, tuple) else str(answer))

    kinds, numbers = set(map(type, given)), all(map(_is_number, given))
    undecided = "NULL /* undecided */"
    return [undecided if a is None else written(leaf, a) for leaf, a in enumerate(flat.answers)]


def _folded_names(schema: Schema) -> dict[bytes, str]:
    """Map the ASCII lower-case form of each feature's name, as bytes, to the name itself.

    Names that differ only in case raise an InputError, since SQL takes them for one column.
    """
    seen: dict[bytes, str] = {}
    for name in schema.names:
        if (other := seen.setdefault(name.encode().lower(), name)) != name:
            raise InputError(f"SQL takes {other!r} and {name!r} for one column; rename one")
    return seen


def sql_guards(sql: Sql, flat: Flat) -> list[str]:
    """Return the WHEN branches that give NULL for a row that is not a valid input."""
    return [f"  WHEN NOT ({sql.condition(guard)}) THEN NULL" for guard in flat.requirements]


def to_sql(flat: Flat) -> str:
    """Return a SQL expression for the graph's answer; NULL for an invalid or undecided row."""
    sql, answers = Sql(flat.schema), sql_answers(flat)
    lines = sql_guards(sql, flat)
    if (rules := flat.decision_list()) is not None:
        lines += [f"  WHEN {sql.condition(c)} THEN {answers[leaf]}" for c, leaf in rules]
    else:
        lines += _walk(flat, sql, answers, sql.unused("walk"), sql.unused("node"))
    return sql_case(sql, lines)


def sql_case(sql: Sql, lines: list[str]) -> str:
    """Wrap the WHEN and ELSE branches `lines` into a complete SQL CASE expression.

    It first adds branches that give NULL if a column holds a value that its feature cannot have. If
    there are date features, the CASE goes inside a sub-query that converts them to numbers.
    """
    # Written last, since the sums in the branches decide how large a number may be.
    checks = filter(None, map(sql.impossible, sql.schema.features))
    case = "\n".join(["CASE", *(f"  WHEN {check} THEN NULL" for check in checks), *lines, "END"])
    if not sql.times:
        return case
    scratch = sql.unused("given")
    tables = (
        f"  ({time_table(sql.text(f), f.time, sql.times[f.name], scratch)}) AS time{k}"
        for k, f in enumerate(sql.schema.features)
        if f.time
    )
    return f"(SELECT {case} FROM\n" + ",\n".join(tables) + ")"


def _walk(flat: Flat, sql: Sql, answers: list[str], walk: str, at: str) -> list[str]:
    """Return the lines of a SQL ELSE branch that evaluates a decision graph by a recursive query.

    This serves graphs with too many paths to list. `answers` has each leaf's SQL value, and `walk`
    and `at` are unused identifiers for the recursive table and its one column. That column holds a
    leaf's number, or an inner node's number with its test's number plus one in the higher bits.

    The nodes are stored in strings that list each one's two children in a fixed width. With a
    branch for each node, PostgreSQL would spend minutes compiling a large graph.
    """
    leaves, nodes = flat.graph.leaves, list(flat.graph.inner_nodes())
    span = max(_PAGE, 1 << len(flat.graph).bit_length())
    states = [*range(leaves), *((test + 1) * span + node for node, test, _, _ in nodes)]
    width = len(str(max(states)))
    children = [(0, 0)] * leaves + [(states[low], states[high]) for _, _, low, high in nodes]
    records = [f"{low:0{width}}{high:0{width}}" for low, high in children]
    pages = [
        (first + _PAGE, _quoted("".join(records[first : first + _PAGE])))
        for first in range(0, len(records), _PAGE)
    ]
    sides = [((k + 2) * span, sql.factor(test)) for k, test in flat.graph.used_tests()]
    start = f"SELECT CAST({states[flat.root]} AS BIGINT)"
    return [
        f"  ELSE CASE (WITH RECURSIVE {walk}({at}) AS ({start} UNION ALL SELECT CAST(SUBSTR(",
        f"    {_search(f'({at} & {span - 1})', pages)},",
        f"    1 + {width} * (2 * CAST({at} & {_PAGE - 1} AS INTEGER) + {_search(at, sides)}),",
        f"    {width}) AS BIGINT)",
        f"  FROM {walk} WHERE {at} >= {leaves}) SELECT MIN({at}) FROM {walk})",
        *(f"    WHEN {leaf} THEN {answer}" for leaf, answer in enumerate(answers)),
        "  END",
    ]


def _search(key: str, ranges: list[tuple[int, str]]) -> str:
    """Return a SQL CASE that looks up the expression `key` in sorted (end, value) `ranges`.

    It gives the value of the first pair with `key` < end. A long list is nested, to search faster.
    """
    if len(ranges) > 16:
        size = -(-len(ranges) // 16)
        groups = (ranges[i : i + size] for i in range(0, len(ranges), size))
        ranges = [(group[-1][0], _search(key, group)) for group in groups]
    branches = (f"WHEN {key} < {end} THEN {value}" for end, value in ranges)
    return "\n    ".join(["CASE", *branches]) + " END"
