"""A Keras callback that extracts rules while a model trains."""

from dataclasses import dataclass
from typing import Any

import keras

from pyrulex._util.options import positive
from pyrulex.extraction import extract


@dataclass(frozen=True)
class Snapshot:
    """The rules of a model at one point of its training.

    Attributes:
        epoch: The number of epochs that were finished.
        result: What `extract` gave.
        changed: The number of valid inputs whose prediction differs from the previous snapshot's,
            or None unless both results are exact.
        logs: Keras's metrics for the epoch.
    """

    epoch: int
    result: Any
    changed: int | None
    logs: dict[str, float]


class RuleTracker(keras.callbacks.Callback):
    """A Keras callback that extracts rules during training, and keeps Snapshots in `history`.

    Args:
        X: The rows to give to `extract`.
        every: The number of epochs between snapshots. One is also taken before training.
        **options: Further options of `extract`.

    Example:
        tracker = RuleTracker(X, every=5)
        model.fit(X, y, epochs=20, callbacks=[tracker])
        print(tracker.history[-1].result)
    """

    def __init__(self, X: Any, every: int = 1, **options: Any) -> None:
        super().__init__()
        self.X, self.every, self.options = X, positive("every", every), options
        self.history: list[Snapshot] = []

    def on_train_begin(self, logs: Any = None) -> None:
        """Record the rules before training, if the model is built and none are recorded yet."""
        if self.model.built and not self.history:
            self._record(0, {})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Extract and record the model's rules, once in each `every` epochs."""
        if (epoch + 1) % self.every == 0:
            self._record(epoch + 1, dict(logs or {}))

    def _record(self, epoch: int, logs: dict[str, float]) -> None:
        """Extract the model's current rules, and append them to `history`."""
        result = extract(self.model, self.X, **self.options)
        before = self.history[-1].result if self.history else None
        comparable = before is not None and before.exact and result.exact
        changed = result.compare(before).count if comparable else None
        self.history.append(Snapshot(epoch, result, changed, logs))
