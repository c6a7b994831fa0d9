"""Random single units: Table 1, and what interval sharing saves over n-of-m shortcuts.

The paper does not say how it draws perceptrons or counts nodes. This setting reproduces its table:
weights and threshold uniform on (-1, 1), inputs by falling absolute weight, the nodes of the fully
reduced diagram with both sinks always counted, and the empty pattern not counted.

Our means are of 500 perceptrons, and of 100 from 25 inputs on. The paper's are of 100 and have no
standard errors, so we estimate those by scaling ours to its sample.
"""

from typing import Any

import pyrulex
from experiments.paper.output import Run, checked, mean_and_error

PAPER = {
    1: (0.58, 2.58),
    5: (4.31, 8.49),
    10: (63.51, 49.97),
    15: (1270.45, 313.25),
    20: (25681.7, 1863.9),
}


def unit_and_diagram(weights: Any, threshold: float) -> tuple[pyrulex.Perceptron, pyrulex.Diagram]:
    """The inputs go by falling absolute weight, as in Algorithm 1."""
    named = {f"i{k}": float(w) for k, w in enumerate(sorted(weights, key=abs, reverse=True))}
    unit = pyrulex.Perceptron(named, float(threshold))
    return unit, pyrulex.extract_bdd(unit.network, order="given")


def decision_nodes(diagram: pyrulex.Diagram) -> int:
    return max(0, diagram.node_count - 2)


def table1(run: Run) -> None:
    rows = []
    for size in run.sizes or (1, 5, 10, 15, 20, 25, 30):
        run.say(f"Table 1: {size} inputs")
        random, patterns, nodes = run.random(1, size), [], []
        # Where the paper has a mean, five times its sample keeps our error small beside its own.
        for _ in range(run.trials or (500 if size in PAPER else 100)):
            unit, diagram = unit_and_diagram(random.uniform(-1, 1, size), random.uniform(-1, 1))
            if size <= 15:
                checked(diagram)
            # The paper counts both sinks always, and never the empty pattern.
            nodes.append(decision_nodes(diagram) + 2)
            patterns.append(unit.pattern_count() if nodes[-1] > 2 else 0)
        row = {"inputs": size, "tree": 2**size} | mean_and_error("patterns", patterns)
        row |= mean_and_error("nodes", nodes)
        row["nodes_per_pattern"] = sum(nodes) / sum(patterns) if sum(patterns) else float("nan")
        rows.append(
            row | dict(zip(("paper_patterns", "paper_nodes"), PAPER.get(size, ()), strict=False))
        )
    table = run.table("table1_errors", rows)
    run.table(
        "table1",
        table[["inputs", "tree", "patterns", "nodes", "nodes_per_pattern"]].to_dict("records"),
    )
    axes = run.axes()
    for column, label in (
        ("tree", "full search tree"),
        ("patterns", "minimal patterns"),
        ("nodes", "BDD nodes"),
    ):
        axes.semilogy(table.inputs, table[column], marker=".", label=label)
    sizes = [size for size in PAPER for _ in range(2)]
    axes.plot(
        sizes,
        [v for pair in PAPER.values() for v in pair],
        "ko",
        fillstyle="none",
        label="the paper",
    )
    axes.set(xlabel="inputs", ylabel="mean over random perceptrons", title="Table 1")
    axes.legend()
    run.plot("table1", axes)


def sharing(run: Run) -> None:
    kinds = {
        "uniform": lambda random, size: random.uniform(-1, 1, size),
        "1 to 5": lambda random, size: random.integers(1, 6, size),
        "all 1": lambda random, size: [1] * size,
    }
    run.say("Sharing")
    rows = []
    for k, (kind, draw) in enumerate(kinds.items()):
        for size in run.sizes or (5, 10, 15, 20):
            random = run.random(2, k, size)
            pairs = [
                unit_and_diagram(draw(random, size), random.uniform(-1, 1))
                for _ in range(run.trials or 100)
            ]
            shortcuts = [unit.bdd_size() for unit, _ in pairs]
            intervals = [decision_nodes(diagram) for _, diagram in pairs]
            rows.append(
                {"weights": kind, "inputs": size}
                | mean_and_error("shortcuts", shortcuts)
                | mean_and_error("intervals", intervals)
                | {"saved": 1 - sum(intervals) / max(1, sum(shortcuts))}
            )
    run.table("sharing", rows)
