"""The questions of `pyrulex audit`, read from its options."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyrulex._util.options import positive
from pyrulex.auditing.audit import Audit
from pyrulex.auditing.batches import Counterfactuals, Reasons
from pyrulex.auditing.findings import Explained, Finding
from pyrulex.auditing.questions import Questionnaire
from pyrulex.cli.rows import column_named, columns_of
from pyrulex.cli.target import positions
from pyrulex.constraints import as_constraint
from pyrulex.errors import InputError, listing
from pyrulex.models.readers.load import open_model
from pyrulex.prover.searching import TIMEOUT
from pyrulex.results.export.table import csv_text
from pyrulex.results.pairing import PairClaim


def has_claims(options: Namespace) -> bool:
    """Tell whether the options contain any claim to prove or refute."""
    return bool(options.claim) or has_pair_claims(options)


def has_pair_claims(options: Namespace) -> bool:
    """Tell whether the options contain any claim about a change of a feature or of the model."""
    changes = options.independent, options.exchange, options.monotone, options.monotone_falling
    return any(changes) or bool(options.compare)


def asks_nothing(options: Namespace) -> bool:
    """Tell whether the options ask for no claim, no explanation and no report."""
    return not (options.explain or options.out or has_claims(options))


def read(audit: Audit, rows: Any, options: Namespace) -> Questionnaire:
    """Build the list of questions that the command-line `options` put to an audit.

    `rows` is the table whose rows --explain numbers. If nothing is asked, row 0 is explained.
    """
    if options.where and not has_pair_claims(options):
        raise InputError(
            "--where limits --independent, --exchange and --monotone. For a counterfactual, use "
            "--new-row; a --claim takes its condition before ->"
        )
    asked = ["0"] if asks_nothing(options) else options.explain
    ids = rows[column_named(rows, options.id)].tolist() if options.id else []
    numbers = [number for text in asked for number in _row_numbers(text, len(rows), ids)]
    rows = rows.drop(columns=column_named(rows, options.id)) if options.id else rows
    chosen = rows.iloc[numbers][columns_of(audit.schema, rows)].set_axis(audit.inputs, axis=1)
    return Questionnaire(
        dict(zip(numbers, chosen.to_dict("records"), strict=True)),
        options.claim,
        list(_pair_claims(audit, _with_dropped(audit.inputs, rows), options)),
        tuple(_feature(audit, name) for name in options.fixed),
        _goal(audit, options.to),
        options.new_row,
        {_feature(audit, name): _number("--cost", factor) for name, factor in options.cost},
        TIMEOUT if options.timeout is None else positive("--timeout", options.timeout),
        [(open_model(options.compare, options.allow_pickle), options.where)]
        if options.compare
        else (),
    )


def _row_numbers(text: str, count: int, ids: list[str]) -> Sequence[int]:
    """Read one --explain: a row's number, a span such as 0-99, "all" of so many rows, or an id."""
    found = re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", text)
    numbers = (
        range(int(found[1]), int(found[2] or found[1]) + 1)
        if found
        else range(count * (text == "all"))
    )
    if numbers and numbers[-1] < count:
        return numbers
    if text not in ids:
        cause = f"the rows are numbered from 0 to {count - 1}" + ", and none has that id" * bool(
            ids
        )
        raise InputError(f"--explain {text}: {cause}")
    return [number for number, own in enumerate(ids) if own == text]


def as_csv(found: Sequence[Finding]) -> str:
    """Write the reasons and counterfactuals of the explained rows as CSV, with a line for each."""
    rows = [own for own in found if isinstance(own, Explained)]
    table = Reasons(own.reason for own in rows).table()
    if rows[0].sought:
        changes = Counterfactuals(own.counterfactual for own in rows).table()
        table = table.join(
            changes.rename(columns={"answer": "new_answer", "status": "counterfactual"})
        )
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return csv_text(
        [["row", *table], *([own.key, *line] for own, line in zip(rows, cells, strict=True))]
    )


def _with_dropped(inputs: Sequence[str], rows: Any) -> list[str]:
    """List the model's inputs, and then the columns of `rows` that it drops."""
    taken = set(map(str.casefold, inputs))
    return [*inputs, *(name for name in rows if name.casefold() not in taken)]


def _pair_claims(audit: Audit, columns: list[str], options: Namespace) -> Iterator[PairClaim]:
    """Yield the claims of independence and of monotonicity that the options make of `columns`."""
    where = as_constraint(options.where)
    for text in options.independent:
        is_name = text.casefold() in map(str.casefold, columns)
        names = [text] if is_name else map(str.strip, text.split(","))
        yield PairClaim.of_independence([column_named(columns, name) for name in names], where)
    swaps: dict[str, list[tuple[str, str]]] = {}
    for name, one, other in options.exchange:
        swaps.setdefault(column_named(columns, name), []).append((one, other))
    if swaps:
        yield PairClaim.of_independence(swaps, where)
    for rising, asked in ((True, options.monotone), (False, options.monotone_falling)):
        for words in asked:
            if len(words) > 2:
                raise InputError(f"--monotone takes a feature and a label; found {listing(words)}")
            label = _goal(audit, words[1] if words[1:] else None)
            yield PairClaim.of_monotonicity(column_named(columns, words[0]), label, rising, where)


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} takes a feature and a number; found {text!r}") from None


def _feature(audit: Audit, name: str) -> str:
    return column_named(audit.inputs, name)


def _goal(audit: Audit, text: str | None) -> Any:
    """Return the class label of the audited model that the command-line `text` names.

    If it names none, as a formula such as "y0 >= 300" does not, return the text itself.
    """
    if text is None or not audit.labels:
        return text
    position = positions(audit.labels, np.array([text], object))[0]
    return audit.labels[int(position)] if np.isfinite(position) else text
