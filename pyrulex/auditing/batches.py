"""Putting one question to an audit for each row of a table, and the answers as a DataFrame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pyrulex._util.parallel import spread_sharing
from pyrulex._util.progress import Progress, reporter
from pyrulex.constraints import all_of
from pyrulex.data.schema import as_table
from pyrulex.errors import InputError, UndecidedError
from pyrulex.results.answers import Verdict
from pyrulex.results.counterfactual import Counterfactual
from pyrulex.results.measured_rules import MAIN_LENGTH
from pyrulex.results.reason import Reason

if TYPE_CHECKING:
    import pandas

Answer = TypeVar("Answer")


class _Batch(list[Answer]):
    """A list with one answer for each row of the table X, which remembers the index of X."""

    def __init__(self, answers: Iterable[Answer] = (), X: Any = None) -> None:
        super().__init__(answers)
        self._row_index = X.index if hasattr(X, "iloc") and hasattr(X, "columns") else None

    def _frame(self, columns: Mapping[str, tuple[list[Any], Any]]) -> pandas.DataFrame:
        """Make a DataFrame with the index of X, from the (cells, dtype) of each column."""
        import pandas

        series = {name: pandas.Series(cells, dtype=own) for name, (cells, own) in columns.items()}
        frame = pandas.DataFrame(series)
        return frame if self._row_index is None else frame.set_axis(self._row_index)


class Reasons(_Batch[Reason]):
    """The list of reasons that `explain_all` returns, one for each row."""

    def table(self) -> pandas.DataFrame:
        """Return the reasons as a DataFrame, indexed like the rows that were explained.

        Its columns are:
            answer: the model's answer.
            reason_1 to reason_4: the main conditions as text, the weightiest first, and then None.
            support, agreement: how many rows of the audit's X meet those conditions, and the
                measured share that gets the same answer.
            proven_rule, proven_support: the conditions of the proven rule as text, and how many
                rows meet them. They are missing if nothing is proven, as for a black box.
        """
        mains = [reason.main or reason for reason in self]
        texts = [list(map(str, main.conditions)) for main in mains]
        rules = [str(all_of(own.conditions)) if own.proven else None for own in self]
        return self._frame(
            {
                "answer": _answer_column([reason.label for reason in self]),
                **_numbered_columns("reason", texts, MAIN_LENGTH),
                "support": ([main.support for main in mains], "Int64"),
                "agreement": ([main.agreement for main in mains], float),
                "proven_rule": (rules, object),
                "proven_support": ([own.support if own.proven else None for own in self], "Int64"),
            }
        )


class Counterfactuals(_Batch[Counterfactual | Verdict | None]):
    """The list that `counterfactual_all` returns.

    For each row it has a counterfactual, None if it is proven that there is none, or an undecided
    verdict.
    """

    def table(self) -> pandas.DataFrame:
        """Return the counterfactuals as a DataFrame, indexed like the rows that were given.

        Its columns are:
            status: "nearest" if that is proven, and else "found"; "none exists" if that is proven;
                or "undecided". For the last two, the other columns are missing.
            answer, probability: the new answer, and the model's probability of it.
            distance: how far the counterfactual is from the row.
            change_1, change_2, ...: the changes as text, the largest part of the distance first,
                and then None.
        """
        found = [own if isinstance(own, Counterfactual) else None for own in self]
        texts = [[] if own is None else own.change_texts for own in found]

        def each(attribute: str) -> list[Any]:
            return [getattr(own, attribute, None) for own in found]

        return self._frame(
            {
                "status": (list(map(_status, self)), object),
                "answer": _answer_column(each("label")),
                "probability": (each("probability"), float),
                "distance": (each("distance"), float),
                **_numbered_columns("change", texts, 1),
            }
        )


def _status(found: Counterfactual | Verdict | None) -> str:
    if isinstance(found, Counterfactual):
        return "nearest" if found.nearest else "found"
    return "none exists" if found is None else "undecided"


def _answer_column(labels: list[Any]) -> tuple[list[Any], Any]:
    """Return the (cells, dtype) of a column of answers, in which each label keeps its type."""
    types = set(map(type, labels))
    if float in types and types <= {float, type(None)}:
        return labels, float
    return labels, None if types in ({int}, {bool}) else object


def _numbered_columns(
    prefix: str, texts: Sequence[Sequence[str]], fewest: int
) -> dict[str, tuple[list[Any], Any]]:
    """Spread each row's `texts` over at least `fewest` columns, prefix_1, prefix_2 and so on."""
    return {
        f"{prefix}_{k + 1}": ([own[k] if k < len(own) else None for own in texts], object)
        for k in range(max([fewest, *map(len, texts)]))
    }


def explain_all(
    audit: Any,
    X: Any,
    options: Mapping[str, Any],
    n_jobs: int | None,
    progress: Progress | bool | None,
) -> Reasons:
    """Call the `audit`'s `explain` with these `options` on each row of X."""
    ask = partial(_explain, options)
    return Reasons(for_each_row(ask, audit, X, "reasons", n_jobs, progress), X)


def counterfactual_all(
    audit: Any,
    X: Any,
    options: Mapping[str, Any],
    n_jobs: int | None,
    progress: Progress | bool | None,
) -> Counterfactuals:
    """Call the `audit`'s `counterfactual` with these `options` on each row of X."""
    if isinstance(fixed := options.get("fixed"), Iterable) and not isinstance(fixed, str):
        options = {**options, "fixed": tuple(fixed)}  # the first row would use up an iterator
    ask = partial(_counterfactual, options)
    return Counterfactuals(for_each_row(ask, audit, X, "counterfactuals", n_jobs, progress), X)


def _explain(options: Mapping[str, Any], audit: Any, row: Any) -> Reason:
    reason: Reason = audit.explain(row, **options)
    return reason


def _counterfactual(
    options: Mapping[str, Any], audit: Any, row: Any
) -> Counterfactual | Verdict | None:
    try:
        found: Counterfactual | None = audit.counterfactual(row, **options)
    except UndecidedError:
        return Verdict("undecided")
    return found


def for_each_row(
    ask: Callable[[Any, Any], Answer],
    audit: Any,
    X: Any,
    what: str,
    n_jobs: int | None,
    progress: Progress | bool | None,
) -> list[Answer]:
    """Call `ask(audit, row)` for each row of X with `n_jobs` workers, and list the results.

    The workers are threads, unless joblib's `parallel_config` names another backend. `what` labels
    the progress display. An InputError is raised again with the row's number in its message.
    """
    answers, rows = [], list(enumerate(_rows(X)))
    with reporter(progress, what) as report:
        for answer in spread_sharing(partial(_naming_the_row, ask), audit, rows, n_jobs):
            answers.append(answer)
            if report and len(answers) > 1:  # the first one may have waited for the compiler
                report(what, len(answers))
    return answers


def _naming_the_row(ask: Callable[[Any, Any], Answer], audit: Any, item: tuple[int, Any]) -> Answer:
    """Call `ask(audit, row)` for an `item` (number, row), and put that number in an InputError."""
    number, row = item
    try:
        return ask(audit, row)
    except InputError as error:
        cause = str(error)
        cause = cause.removeprefix("row 0") if cause.startswith("row 0") else f": {cause}"
        raise InputError(f"row {number}{cause}") from None


def _rows(X: Any) -> Iterator[Any]:
    """Yield each row of X as a table of one row."""
    table = as_table(X)
    if not isinstance(table, dict):
        return (table[k : k + 1] for k in range(len(table)))
    count = len(next(iter(table.values()), ()))
    return ({name: column[k : k + 1] for name, column in table.items()} for k in range(count))
