"""What integrity constraints save: Figures 8 and 9.

The paper states neither how it trains the encoders of Figure 8 nor how it draws the networks of
Figure 9. Our encoders learn the eight one-hot patterns of -1 and +1 in 5,000 steps of Adam. Our
random networks have weights and biases that are uniform on (-1, 1).

A count of constructed nodes includes the constraint's own nodes, and the nodes of Algorithm 2 for
each unit and its dual, which no constraint changes.
"""

from typing import Any

import numpy as np

import pyrulex
from experiments.paper.figures import draw_diagram
from experiments.paper.output import Run, checked, mean_and_error
from experiments.paper.perceptrons import decision_nodes
from experiments.paper.training import seeded_keras
from pyrulex.constraints import at_most

PAPER_MEANS = {1: 118.14, 2: 341.90, 3: 502.80, 4: 514.14, 5: 442.62, 6: 396.98}


def by_the_paper(network: pyrulex.Network, constraint: Any = None) -> pyrulex.Diagram:
    return checked(pyrulex.extract_bdd(network, constraint, "given", method="paper"))


def train_encoder(patterns: Any, seed: int, steps: int) -> Any:
    keras = seeded_keras(seed)
    layers = [keras.layers.Dense(3, "tanh"), keras.layers.Dense(8, "tanh")]
    model = keras.Sequential([keras.Input((8,)), *layers])
    model.compile(keras.optimizers.Adam(0.03), "mse", steps_per_execution=500)
    batches = np.tile(patterns, (steps, 1))
    model.fit(batches, batches, batch_size=8, shuffle=False, verbose=0)
    return model


def figure8(run: Run) -> None:
    patterns, names = np.eye(8) * 2 - 1, [f"i{k}" for k in range(1, 9)]
    rows, drawn = [], []
    for seed in range(run.seed, run.seed + (run.trials or 10)):
        run.say(f"Figure 8: encoder {seed}")
        model = train_encoder(patterns, seed, run.epochs or 5000)
        w1, b1, w2, b2 = model.get_weights()
        whole = pyrulex.Network.from_layers([w1, w2], [b1, b2])
        first = pyrulex.Network.from_layers(
            [w1, w2[:, :1]], [b1, b2[:1]], "threshold", names, ["o1"]
        )
        free, bound = by_the_paper(first), by_the_paper(first, at_most(1))
        only_first = bound.count("o1") == 1 and bool(bound.predict(patterns)[0])
        rows.append(
            {
                "seed": seed,
                "tanh_patterns_right": ((model(patterns).numpy() > 0) == (patterns > 0))
                .all(axis=1)
                .sum(),
                "threshold_patterns_right": (whole.forward(patterns) == patterns).all(axis=1).sum(),
                "only_first_input": only_first,
                "nodes_without": free.node_count,
                "nodes_with": bound.node_count,
                "constructed_without": free.constructed,
                "constructed_with": bound.constructed,
            }
        )
        drawn.append((not only_first, seed, free, bound))
    run.table("figure8", rows)
    _, seed, free, bound = min(drawn, key=lambda entry: entry[:2])
    run.drawing("figure8_without", draw_diagram(f"Figure 8, seed {seed}: no constraint", free))
    run.drawing("figure8_with", draw_diagram(f"Figure 8, seed {seed}:\nat most one input", bound))


def figure9(run: Run) -> None:
    inputs, *later = sizes = run.sizes or (6, 4, 2)
    random = run.random(9)
    networks = [
        pyrulex.Network.from_layers(
            [random.uniform(-1, 1, shape) for shape in zip(sizes, later, strict=False)],
            [random.uniform(-1, 1, size) for size in later],
        )
        for _ in range(run.trials or 100)
    ]
    always = pyrulex.Network.from_layers([np.zeros((inputs, 1))], [[0]])
    rows = []
    for n in range(inputs + 1):
        run.say(f"Figure 9: at most {n} active")
        diagrams = [by_the_paper(network, at_most(n)) for network in networks]
        made = [diagram.constructed or 0 for diagram in diagrams]
        rows.append(
            {"n": n, "least": min(made)}
            | mean_and_error("mean", made)
            | {"most": max(made), "constraint": decision_nodes(by_the_paper(always, at_most(n)))}
            | {"final_nodes": np.mean([diagram.node_count for diagram in diagrams])}
            | {"paper_mean": PAPER_MEANS.get(n, np.nan) if not run.sizes else np.nan}
        )
    table, axes = run.table("figure9", rows), run.axes()
    spread = [table["mean"] - table.least, table.most - table["mean"]]
    axes.errorbar(table.n, table["mean"], spread, fmt="o-", capsize=5, label="least, mean and most")
    axes.bar(table.n, table.constraint, 0.4, color="gray", label="the constraint alone")
    axes.plot(table.n, table.paper_mean, "ko", fillstyle="none", label="the paper's mean")
    axes.set(xlabel="at most n inputs active", ylabel="nodes constructed", title="Figure 9")
    axes.legend()
    run.plot("figure9", axes)
