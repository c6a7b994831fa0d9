"""Claims from the verification competition VNN-COMP, beside NeuralSAT, on one core each.

Each instance gets 20 s, and NeuralSAT runs on a random sample of each family. Our times include
reading the network and checking our copy of it. Neither side's times include imports.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pyrulex
from experiments.measure import on_one_core, print_header, print_row, timed

FAMILIES = ("acasxu", "safenlp", "mnist")
SECONDS = 20.0  # for each instance
Instance = dict[str, Any]
Outcome = tuple[bool | None, float]  # whether it holds, or None if undecided; and the seconds

# Runs in NeuralSAT's own environment, and prints the verdict and the seconds for each box.
_NEURALSAT = """
import json, os, sys
from pathlib import Path
from neuralsat_baseline import solve
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
network, boxes, seconds = json.load(sys.stdin)
print(json.dumps([solve(Path(network), box, seconds) for box in boxes]))
"""


def instances(folder: Path, family: str) -> list[Instance]:
    """Read the instances of a family. One holds if each of its claims is true on its box."""
    with gzip.open(folder / "vnncomp" / "instances.jsonl.gz") as file:
        cases = [case for case in map(json.loads, file) if case["family"] == family]
    return [
        case | {"network": str(folder.resolve() / "vnncomp" / case["network"])} for case in cases
    ]


def our_verdict(instance: Instance) -> bool | None:
    """Audit each box from a table that spans it. Its third row shows that the numbers are real."""
    statuses = set()
    for box in instance["boxes"]:
        low, high = np.array(box["low"]), np.array(box["high"])
        X = pd.DataFrame([low, high, low + 0.4837 * (high - low)]).add_prefix("x")
        audit = pyrulex.audit(instance["network"], X, output="value", groups=False)
        statuses.add(audit.holds(box["claim"], SECONDS / len(instance["boxes"])).status)
        if "refuted" in statuses:
            return False
    return True if statuses == {"proven"} else None


def ours(cases: list[Instance]) -> list[Outcome]:
    """The times include reading the network and checking our copy, but not loading compiled
    code."""
    our_verdict(cases[0])
    return [timed(our_verdict, case) for case in cases]


def theirs(python: Path, instance: Instance) -> Outcome:
    """The time is that of NeuralSAT's own clock, which leaves out its imports."""
    done = subprocess.run(
        [python, "-c", _NEURALSAT],
        input=json.dumps([instance["network"], instance["boxes"], SECONDS]),
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    verdicts, seconds = zip(*json.loads(done.stdout), strict=True)
    holds = False if "sat" in verdicts else True if set(verdicts) == {"unsat"} else None
    return holds, min(SECONDS, sum(seconds))


def summary(cases: list[Instance], outcomes: list[Outcome]) -> list[Any]:
    """Return how many were settled, how many wrongly, and the seconds in all and at most."""
    verdicts, seconds = zip(*outcomes, strict=True)
    wrong = sum(own not in (None, case["holds"]) for own, case in zip(verdicts, cases, strict=True))
    return [len(cases) - verdicts.count(None), wrong, sum(seconds), max(seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, required=True, help="a folder with vnncomp/")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--neuralsat", type=Path, help="the Python of an environment that has it")
    parser.add_argument("--sample", type=int, default=20, help="instances a family for NeuralSAT")
    options = parser.parse_args()
    beside = ["sample", "ours s", "NeuralSAT settled", "NeuralSAT s", "ratio"]
    print_header(
        [
            "family",
            "instances",
            "settled",
            "wrong",
            "s",
            "longest s",
            *beside * bool(options.neuralsat),
        ]
    )
    wrong = 0
    for family in options.families:
        cases = instances(options.cases, family)
        outcomes = on_one_core(ours, cases)
        row = [family, len(cases), *summary(cases, outcomes)]
        wrong += row[3]
        if options.neuralsat:
            chosen = np.random.default_rng(0).permutation(len(cases))[: options.sample].tolist()
            sample, own = [cases[k] for k in chosen], sum(outcomes[k][1] for k in chosen)
            settled, _, seconds, _ = summary(sample, [theirs(options.neuralsat, c) for c in sample])
            row += [len(sample), own, settled, seconds, own / seconds]
        print_row(row)
    sys.exit(int(wrong > 0))


if __name__ == "__main__":
    main()
