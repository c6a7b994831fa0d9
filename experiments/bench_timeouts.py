"""How long an audit's questions take with a timeout of a second, on inputs that are large."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pyrulex
from experiments.bench_features.audits import NARROW_CLAIM, warm_up
from experiments.bench_features.mixed import mixed_case
from experiments.measure import cpu_seconds, on_one_core, print_header, print_row, timed

SIZES: dict[str, dict[str, Any]] = {
    "rows": {"rows": 1_000_000},
    "units": {"hidden": (256, 128, 64)},
    "columns": {"columns": 200},
}


def questions(a: Any, row: Any) -> dict[str, Callable[..., Any]]:
    verdict = a.independent("real5")
    return {
        "holds": partial(a.holds, NARROW_CLAIM),
        "independent": partial(a.independent, "kind4"),
        "monotone": partial(a.monotone, "real0", "yes"),
        "rows_within": verdict.rows_within,
        "share": verdict.share,
        "explain": partial(a.explain, row),
        "explain, outside the ranges": partial(a.explain, row.assign(real0=250.0)),
        "counterfactuals": partial(a.counterfactuals, row),
        "rules": a.rules,
        "report": partial(a.export, "html"),
    }


def measure(size: str, seed: int) -> dict[str, str]:
    warm_up(seed)
    model, X = mixed_case(seed, **SIZES[size])
    a, seconds = timed(pyrulex.audit, model, X)
    cells = {"audit(), which has no timeout": f"{seconds:.2f}"}
    for name, ask in questions(a, X[:1]).items():
        start = cpu_seconds()
        seconds = timed(_attempt, ask)[1]
        cells[name] = f"{seconds:.2f} ({cpu_seconds() - start:.2f})"
    return cells


def _attempt(ask: Callable[..., Any]) -> None:
    with suppress(pyrulex.UndecidedError):
        ask(timeout=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", action="append", choices=SIZES, help="by default, all")
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    found = {size: on_one_core(measure, size, options.seed) for size in options.size or SIZES}
    print_header(["seconds (of CPU)", *(f"many {size}" for size in found)])
    for name in next(iter(found.values())):
        print_row([name, *(cells[name] for cells in found.values())])


if __name__ == "__main__":
    main()
