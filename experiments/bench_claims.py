"""Claims that barely hold or barely fail, put to the audit and to general solvers side by side.

HiGHS needs `highspy`, and Marabou `maraboupy` and `onnx`. Marabou takes no categories. Without a
folder of cases the claims are found by the audit itself, which favours it, and their verdicts are
checked only against the model and the solvers.

Times are processor time. A solver that gives no answer within its limit counts the time that it
has used, so our lead is at least the ratio shown. A claim that we leave undecided counts as 20 s.
"""

import argparse
import json
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import pyrulex
from experiments import mixed_cases, solver_baseline
from experiments.measure import cpu_timed, on_one_core, print_header, print_row
from pyrulex.constraints import word

SECONDS = 20.0  # our limit, and by default that of the solvers
SOLVERS = {"highs": "highspy", "marabou": "maraboupy.Marabou"}
ANSWERS = {"proven": True, "refuted": False, "undecided": None}
WORDS = {answer: status for status, answer in ANSWERS.items()}
Claim = dict[str, Any]


@cache
def audited(folder: Path | None, name: str) -> tuple[mixed_cases.Case, Any]:
    case = mixed_cases.load(folder, name)
    audit = pyrulex.audit(case.model, case.train)
    audit.explain(case.train.iloc[0].to_dict())  # loads the compiled code, and starts Prolog
    audit.holds(word(str(audit.labels[0])), timeout=1)
    return case, audit


def claim_around(name: str, case: mixed_cases.Case, number: int, radius: float) -> Claim:
    """That a row's answer stays within so many standard deviations, in any category but one."""
    X, box, conditions = case.train, dict[str, Any](), []
    row, numbers = X.iloc[number], list(X.select_dtypes("number"))
    for column in numbers:
        reach = X[column].std() * radius
        ends = np.clip(row[column] + np.array([-reach, reach]), X[column].min(), X[column].max())
        box[column] = low, high = ends.round(4 if (X[column] % 1).any() else 0).tolist()
        conditions.append(f"{word(low)} <= {word(column)} <= {word(high)}")
    for column in X.columns.drop(numbers)[:-1]:
        box[column] = [row[column]]
        conditions.append(f"{word(column)} = {word(row[column])}")
    label = str(case.model.predict(X.iloc[[number]])[0])
    text = f"{' and '.join(conditions)} -> {word(label)}"
    return {"case": name, "claim": text, "box": box, "label": label}


def own_claims() -> Iterator[Claim]:
    """For some rows, the widest box that is proven and the next one, by bisection."""
    for name in mixed_cases.OWN:
        case, audit = audited(None, name)
        for number in range(3):
            radii = {True: 0.0, False: 4.0}
            for _ in range(8):
                middle = (radii[True] + radii[False]) / 2
                text = claim_around(name, case, number, middle)["claim"]
                radii[bool(audit.holds(text, timeout=SECONDS))] = middle
            yield from (claim_around(name, case, number, radius) for radius in radii.values())


def refutes(case: mixed_cases.Case, claim: Claim, row: dict[str, Any]) -> bool:
    """Whether the row is in the claim's box, and the model gives it another label."""
    inside = all(
        row[name] in own if isinstance(own[0], str) else own[0] <= row[name] <= own[1]
        for name, own in claim["box"].items()
    )
    return inside and case.model.predict(type(case.train)([dict(row)]))[0] != claim["label"]


def run(folder: Path | None, solvers: list[str], lines: list[int] | None, limit: float) -> int:
    """Print the table, and return how many of our verdicts are wrong."""
    for solver in solvers:
        import_module(SOLVERS[solver])  # or its first claim would pay for this
    claims = own_claims()
    if folder:
        claims = (json.loads(t) for t in (folder / "mixed/claims.jsonl").read_text().splitlines())
    ours, wrong, undecided = [], 0, 0
    ratios: dict[str, list[float]] = {solver: [] for solver in solvers}
    print_header(["line", "case", "ours", "s", *(c for s in solvers for c in (s, "s")), "check"])
    for line, claim in enumerate(claims, 1):
        if lines and line not in lines:
            continue
        case, audit = audited(folder, claim["case"])
        verdict, seconds = cpu_timed(audit.holds, claim["claim"], timeout=SECONDS)
        answer, others = ANSWERS[verdict.status], [claim.get("holds")]
        ours.append(SECONDS if answer is None else seconds)
        cells = [line, claim["case"], verdict.status, seconds]
        question = solver_baseline.question(case.model, case.train, claim)
        for solver in solvers:
            if solver == "marabou" and question[-1]:
                cells += ["", ""]
                continue
            theirs, seconds = cpu_timed(getattr(solver_baseline, solver), *question, limit)
            ratios[solver].append(min(seconds, limit) / ours[-1])
            cells += [WORDS[theirs], seconds]
            if solver == "highs" or theirs:  # Marabou's counterexamples need not be whole numbers
                others.append(theirs)
        if answer is None:
            undecided, check = undecided + 1, ""
        elif (not answer) in others or not (answer or refutes(case, claim, verdict.counterexample)):
            wrong, check = wrong + 1, "WRONG"
        else:
            check = "right" if answer in others or not answer else "unchecked"
        print_row([*cells, check])
    print(
        f"\n{len(ours)} claims: {wrong} wrong, {undecided} undecided; {sum(ours):.3g} s in all, "
        f"{max(ours):.3g} s at most, {geometric_mean(ours):.3g} s in the geometric mean."
    )
    for solver, own in ratios.items():
        if own:
            print(f"{geometric_mean(own):,.0f} times as fast as {solver}, on {len(own)} claims.")
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with mixed/claims.jsonl")
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=[], help="default: none")
    parser.add_argument("--lines", nargs="+", type=int, help="only these claims, counting from 1")
    parser.add_argument("--limit", type=float, default=SECONDS, help="a solver's seconds a claim")
    options = parser.parse_args()
    if on_one_core(run, options.cases, options.solvers, options.lines, options.limit):
        raise SystemExit("some verdicts are wrong")


if __name__ == "__main__":
    main()
