"""An experiment's settings, and where its tables and pictures go."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas


@dataclass(frozen=True)
class Run:
    """`trials`, `sizes` and `epochs` replace an experiment's own, where they are given."""

    folder: Path
    seed: int = 0
    trials: int | None = None
    sizes: Sequence[int] | None = None
    epochs: int | None = None

    def random(self, *keys: int) -> np.random.Generator:
        """A stream for each part, so that a part gives the same numbers when it runs alone."""
        return np.random.default_rng([self.seed, *keys])

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def table(self, name: str, rows: Iterable[dict[str, Any]]) -> pandas.DataFrame:
        table = pandas.DataFrame(list(rows))
        table.round(4).to_csv(self.folder / f"{name}.csv", index=False)
        return table

    def axes(self, columns: int = 1) -> Any:
        import matplotlib

        matplotlib.use("agg")
        from matplotlib import pyplot

        return pyplot.subplots(
            1, columns, figsize=(1.6 + 4.2 * columns, 3.8), layout="constrained"
        )[1]

    def plot(self, name: str, axes: Any) -> None:
        np.ravel(axes)[0].figure.savefig(self.folder / f"{name}.png", dpi=110)

    def drawing(self, name: str, graph: Any) -> None:
        (self.folder / f"{name}.png").write_bytes(graph.pipe(format="png"))


def mean_and_error(name: str, values: Sequence[float]) -> dict[str, float]:
    error = np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return {name: float(np.mean(values)), f"{name}_error": float(error)}


def checked(diagram: Any) -> Any:
    """The diagram, once pyeda has confirmed all of it."""
    verification = diagram.verify()
    if not (verification and verification.complete):
        raise SystemExit(f"not confirmed in full: {verification}")
    return diagram
