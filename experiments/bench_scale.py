"""Exact extraction at its edges: two cores, millions of nodes, many calls, and hopeless work."""

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import random_case


def dense(*sizes: int, seed: int = 0) -> pyrulex.Network:
    case = random_case(sizes, seed)
    return pyrulex.Network.from_layers(case["weights"], case["biases"])


def large() -> str:
    diagram, seconds = timed(pyrulex.extract_bdd, dense(28, 12, 1), order="given")
    return f"{diagram.node_count:,} nodes in {seconds:.1f} s and {peak_megabytes():,.0f} MB"


def hopeless() -> str:
    def attempt() -> str:
        try:
            return repr(pyrulex.extract_bdd(dense(784, 100, 10)))
        except pyrulex.LimitError:
            return "refused"

    outcome, seconds = timed(attempt)
    return f"{outcome} after {seconds:.1f} s and {peak_megabytes():,.0f} MB"


def many_calls() -> str:
    marks = []
    for call in range(1, 1001):
        diagram = pyrulex.extract_bdd(dense(12, 5, 1, seed=call))
        diagram.count("y0")
        if call in (100, 1000):
            marks.append(f"{peak_megabytes():.0f} MB after {call:,}")
    return ", ".join(marks)


def main() -> None:
    print_header(["network", "nodes", "one core s", "two cores s", "ratio"])
    pyrulex.extract_bdd(dense(3, 2, 1))
    for sizes in (27, 10, 1), (25, 48, 16, 1):  # the first pays for starting the two processes
        one, alone = timed(pyrulex.extract_bdd, dense(*sizes), order="given")
        two, together = timed(pyrulex.extract_bdd, dense(*sizes), order="given", n_jobs=2)
        if one.node_count != two.node_count:
            raise SystemExit("the parts gave another diagram")
        print_row(["-".join(map(str, sizes)), one.node_count, alone, together, alone / together])
    print()
    print_header(["work", "outcome"])
    print_row(["28-12-1", on_one_core(large)])
    print_row(["784-100-10, no constraint", on_one_core(hopeless)])
    print_row(["small extractions in one process", on_one_core(many_calls)])


if __name__ == "__main__":
    main()
