"""The audit: reasons and counterfactuals, its start and memory, and the networks in its reach.

The parts are `rows`, on test rows of each case with the default timeout; `many`, for `explain_all`;
`start`, the first questions with numba's cache empty and then warm; and `reach`, networks of
growing size. `minimal` and `nearest` are the shares of rows for which that was proven. `test rows
covered` is of the proven rule, and `by main` of the reason's main conditions.
"""

import argparse
import os
import time
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import pyrulex
from experiments import mixed_cases
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from pyrulex.errors import UndecidedError

PARTS = ("rows", "many", "start", "reach")
SIZES = ((16, 8), (32, 16), (64, 32), (128, 64), (128, 64, 32), (256, 128, 64))
COLUMNS = [
    "reason s",
    "minimal",
    "conditions",
    "test rows covered",
    "by main",
    "main agrees",
    "counterfactual s",
    "nearest",
    "peak MB",
]


def is_nearest(audit: Any, row: dict[str, Any]) -> bool:
    """Whether the counterfactual is proven nearest, or it is proven that there is none."""
    try:
        found = audit.counterfactual(row)
    except UndecidedError:
        return False
    return found is None or found.nearest


def on_rows(case: mixed_cases.Case, count: int) -> list[Any]:
    """Medians of the times and of the figures on the test rows, and means of the rest."""
    audit = pyrulex.audit(case.model, case.train)
    first = case.train.iloc[0].to_dict()
    audit.explain(first, timeout=1)  # loads the compiled code
    is_nearest(audit, first)
    rows = case.test[:count].to_dict("records")
    reasons, explaining = zip(*(timed(audit.explain, row) for row in rows), strict=True)
    nearest, searching = zip(*(timed(is_nearest, audit, row) for row in rows), strict=True)
    answers, mains = case.model.predict(case.test), [own.main.covers(case.test) for own in reasons]
    agreements = [(answers[covered] == answers[k]).mean() for k, covered in enumerate(mains)]
    return [
        median(explaining),
        f"{mean(bool(reason.minimal) for reason in reasons):.0%}",
        float(mean(len(reason.conditions) for reason in reasons)),
        f"{median(reason.covers(case.test).mean() for reason in reasons):.2%}",
        f"{median(covered.mean() for covered in mains):.1%}",
        f"{median(agreements):.1%}",
        median(searching),
        f"{mean(map(bool, nearest)):.0%}",
        peak_megabytes(),
    ]


def of_case(folder: Path | None, name: str, count: int) -> list[Any]:
    return [name, *on_rows(mixed_cases.load(folder, name), count)]


def of_size(hidden: tuple[int, ...], count: int) -> list[Any]:
    return ["-".join(map(str, hidden)), *on_rows(mixed_cases.train_case("adult", hidden), count)]


def many_reasons(folder: Path | None, count: int) -> list[Any]:
    """The time of `explain_all` on so many test rows of adult, and what its reasons cover."""
    case = mixed_cases.load(folder, "adult")
    pyrulex.audit(case.model, case.train).explain(case.train[:1])  # loads the compiled code
    reasons, seconds = timed(pyrulex.audit(case.model, case.train).explain_all, case.test[:count])
    rules = {reason.conditions: reason for reason in reasons}
    covered = {own: reason.covers(case.test).mean() for own, reason in rules.items()}
    middle = median(covered[reason.conditions] for reason in reasons)
    return [len(reasons), seconds, len(rules), f"{middle:.1%}", peak_megabytes()]


def first_calls(folder: Path | None) -> list[float]:
    """The seconds of each first step in this process, on adult."""
    case = mixed_cases.load(folder, "adult")
    row = case.test.iloc[0].to_dict()
    start = time.perf_counter()
    import numba  # noqa: F401

    make = pyrulex.audit
    importing = time.perf_counter() - start
    audit, making = timed(make, case.model, case.train)
    steps = [
        timed(audit.explain, row)[1],
        timed(is_nearest, audit, row)[1],
        timed(audit.independent, "sex")[1],
    ]
    return [importing, making, *steps, making + sum(steps), peak_megabytes()]


def start(folder: Path | None) -> None:
    steps = ["late imports", "audit", "reason", "counterfactual", "independent", "all but imports"]
    print_header(["numba's cache", *(f"{step} s" for step in steps), "peak MB"])
    with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        for state in ("empty", "warm"):
            print_row([state, *on_one_core(first_calls, folder)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with mixed/*.npz")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--rows", type=int, help="test rows (default: 100; many: 1000; reach: 20)")
    options = parser.parse_args()
    for part in options.parts:
        if part == "rows":
            print_header(["case", *COLUMNS])
            for name in mixed_cases.names(options.cases):
                print_row(on_one_core(of_case, options.cases, name, options.rows or 100))
        elif part == "many":
            print_header(["reasons", "s", "different rules", "test rows covered", "peak MB"])
            print_row(on_one_core(many_reasons, options.cases, options.rows or 1000))
        elif part == "start":
            start(options.cases)
        else:
            print_header(["hidden units", *COLUMNS])
            for hidden in SIZES:
                print_row(on_one_core(of_size, hidden, options.rows or 20))
        print()


if __name__ == "__main__":
    main()
