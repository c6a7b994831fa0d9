"""Every call of a Diagram, on four large results. Each has a fresh process on one core.

A cell has the seconds, and "refused" after a LimitError. Name cases to run only those.
The calls share one diagram, so the first that needs a cover or a flat graph pays for it.
"""

import pickle
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pyrulex
from experiments.bench_balls import draw_layers
from experiments.bench_covers import category, related
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import onnx_classifier
from pyrulex.constraints import var, within
from pyrulex.results.export import FORMATS

PATIENCE = 25  # seconds until a call is stopped
Case = tuple[Any, pd.DataFrame, Any]


def ball(sizes: tuple[int, ...], radius: int) -> Case:
    """A sign network, and 100 rows around the first."""
    random = np.random.default_rng(0)
    rows = np.tile(random.choice([-1, 1], sizes[0]), (100, 1)).astype(np.float32)
    for row in rows[1:]:
        row[random.choice(sizes[0], radius, replace=False)] *= -1
    # The last row shows that each column has both signs. It is not valid.
    X = pd.DataFrame(np.vstack([rows, -rows[0]])).add_prefix("x")
    centre = {name: bool(value > 0) for name, value in X.iloc[0].items()}
    return onnx_classifier(*draw_layers(sizes, "signs"), "Sign"), X, within(radius, centre)


CASES: dict[str, tuple[Any, ...]] = {
    "784 inputs, 2 flips": (ball, (784, 100, 50, 10), 2),
    "100 inputs, 3 flips": (ball, (100, 50, 20, 10), 3),
    "40 related columns": (related, 40),
    "2,000 values": (category, 2000),
}


def calls(d: Any, model: Any, X: pd.DataFrame, file: Path) -> dict[str, Callable[[], Any]]:
    X = X[d.covers(X)]
    row, label = X.iloc[[1]], d.predict(X[:1])[0]
    feature = d.schema[d.order[len(d.order) // 2]]
    test = var(feature.name) == feature.values[0]
    named = {
        "print": lambda: str(d),
        "notebook": d._repr_html_,
        "predict": lambda: d.predict(X),
        "covers": lambda: d.covers(X),
        "explain": lambda: d.explain(row),
        "explain the first row": lambda: d.explain(X[:1]),
        "explain_all, 10 rows": lambda: list(d.explain_all(X[2:12])),
        "counterfactual": lambda: d.counterfactual(row),
        "counterfactuals": lambda: d.counterfactuals(row),
        "robustness": lambda: d.robustness(X[:1]),
        "influence": d.influence,
        "count": lambda: d.count(label),
        "count where": lambda: d.count(label, test),
        "holds": lambda: d.holds(~test | var(str(label))),
        "independent": lambda: d.independent(feature.name),
        "independent.rows": lambda: d.independent(feature.name).rows,
        "independent.share": lambda: d.independent(feature.name).share(),
        "monotone": lambda: d.monotone(feature.name, label),
        "compare with itself": lambda: d.compare(d),
        "compare with the model": lambda: d.compare(model),
        "rules(limit=10)": lambda: list(d.rules(limit=10)),
        "table": d.table,
        "condition_count": lambda: d.condition_count,
        "verify": d.verify,
        "to_ruletree": d.to_ruletree,
        "save": lambda: d.save(file),
        "load": lambda: pyrulex.load(file),
        "pickle": lambda: pickle.loads(pickle.dumps(d)),
    }
    if feature.kind == "category":  # it has no direction
        del named["monotone"]
    return named | {f"export {name}": lambda name=name: d.export(name) for name in FORMATS}


def _stop(*_: Any) -> None:
    raise KeyboardInterrupt


def outcome(call: Callable[[], Any]) -> str:
    def attempt() -> str:
        try:
            signal.alarm(PATIENCE)
            call()
        except pyrulex.LimitError:
            return " refused"
        except KeyboardInterrupt:
            return " stopped"
        finally:
            signal.alarm(0)
        return ""

    note, seconds = timed(attempt)
    return f"{seconds:.2f}{note}"


def run(name: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, _stop)
    make, *sizes = CASES[name]
    model, X, constraint = make(*sizes)
    diagram, seconds = timed(pyrulex.extract, model, X, "exact", constraint=constraint)
    column = {"nodes": diagram.node_count, "extract": f"{seconds:.2f}"}
    with tempfile.TemporaryDirectory() as folder:
        for what, call in calls(diagram, model, X, Path(folder, "rules.json")).items():
            column[what] = outcome(call)
    return column | {"peak MB": peak_megabytes()}


def main() -> None:
    names = sys.argv[1:] or list(CASES)
    columns = [on_one_core(run, name) for name in names]
    print_header(["call", *names])
    for what in columns[0]:
        print_row([what, *(column.get(what, "") for column in columns)])


if __name__ == "__main__":
    main()
