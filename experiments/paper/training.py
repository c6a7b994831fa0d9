"""The open questions about real networks: tanh against thresholds, training, and real tables."""

import time
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas

import pyrulex
from experiments.paper.output import Run

CASES = Path(__file__).parents[1] / "cases"


def seeded_keras(seed: int) -> Any:
    import keras
    import tensorflow

    keras.utils.set_random_seed(seed)
    tensorflow.config.experimental.enable_op_determinism()
    return keras


def rule_figures(diagram: pyrulex.Diagram, X: Any) -> dict[str, Any]:
    rules = list(diagram.rules(X))
    conditions = mean(len(rule.conditions) for rule in rules) if rules else 0
    return {"nodes": diagram.node_count, "rules": len(rules), "conditions_a_rule": conditions}


def training(run: Run) -> None:
    """A 16-7-1 tanh network learns the votes, with every vote and the party as -1 or +1."""
    run.say("Training")
    table = pandas.read_csv(CASES / "votes.csv")
    y = np.where(table.pop("party") == "republican", 1, -1)
    X = (table == "y") * 2 - 1
    keras, epochs = seeded_keras(run.seed), run.epochs or 400
    layers = [keras.layers.Dense(7, "tanh"), keras.layers.Dense(1, "tanh")]
    model = keras.Sequential([keras.Input((16,)), *layers])
    model.compile(keras.optimizers.Adam(0.01), "mse")
    every = max(1, epochs // 20)
    tracker = pyrulex.RuleTracker(X, every, method="exact", output="independent")
    weights = [model.get_weights()]
    keeper = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: weights.append(model.get_weights())
    )
    model.fit(X.to_numpy(), y, batch_size=64, epochs=epochs, callbacks=[tracker, keeper], verbose=0)
    rows = []
    for snapshot in tracker.history:
        w1, b1, w2, b2 = weights[snapshot.epoch]
        reading = pyrulex.extract_bdd(
            pyrulex.Network.from_layers([w1, w2], [b1, b2], inputs=X.columns)
        )
        exact = snapshot.result
        rows.append(
            {"epoch": snapshot.epoch, "accuracy": np.mean(exact.predict(X) == (y > 0))}
            | {"threshold_differs": exact.compare(reading).count}
            | {"threshold_differs_on_rows": (exact.predict(X) != reading.predict(X)).sum()}
            | {"changed": snapshot.changed}
            | rule_figures(exact, X)
        )
    found, axes = run.table("training", rows), run.axes(3)
    axes[0].plot(found.epoch, found.threshold_differs, ".-", label="threshold reading differs")
    axes[0].plot(found.epoch, found.changed, ".-", label=f"changed in {every} epochs")
    axes[0].set(ylabel="inputs, of 65,536", yscale="log")
    axes[0].legend()
    axes[1].plot(found.epoch, found.nodes, ".-")
    axes[1].set(ylabel="nodes of the exact diagram", ylim=0)
    axes[2].plot(found.epoch, found.rules, ".-")
    axes[2].set(ylabel="proven rules that cover the republicans", ylim=0)
    for panel in axes:
        panel.set_xlabel("epoch")
    run.plot("training", axes)


def real_tables(run: Run) -> None:
    """The times vary from run to run, so they go to a file of their own and not into a table."""
    cases = [
        ("votes.json", None, None),
        ("tic_tac_toe.keras", "one-hot", None),
        ("mushroom.keras", "one-hot", "observed"),
    ]
    seeded_keras(run.seed)  # importing it is not part of the time
    run.say("Real tables")
    rows, times = [], []
    for model, encoder, constraint in cases:
        X = pandas.read_csv((CASES / model).with_suffix(".csv")).iloc[:, :-1]
        start = time.perf_counter()
        diagram = pyrulex.extract(CASES / model, X, "exact", encoder=encoder, constraint=constraint)
        built = time.perf_counter()
        row = {
            "network": model,
            "constraint": constraint or "none",
            "valid_inputs": diagram.valid_count,
        }
        rows.append(row | rule_figures(diagram, X))
        times.append(
            f"{model}, constraint {row['constraint']}: diagram {built - start:.2f} s, "
            f"rules {time.perf_counter() - built:.2f} s\n"
        )
    run.table("real_tables", rows)
    (run.folder / "real_tables_times.txt").write_text("".join(times))
