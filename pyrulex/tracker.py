"""A Keras callback that extracts rules while a model trains."""

from dataclasses import dataclass
from typing import Any

import keras

from pyrulex._util.options import positive
from pyrulex.extraction import extract


@dataclass(frozen=True)
class Snapshot:
    """The rules after so many epochs. `changed` counts the valid inputs whose prediction differs
    from the snapshot before, where both are exact."""

    epoch: int
    result: Any
    changed: int | None
    logs: dict[str, float]


class RuleTracker(keras.callbacks.Callback):
    """Calls `extract(model, X, **options)` before training and after `every` so many epochs."""

    def __init__(self, X: Any, every: int = 1, **options: Any) -> None:
        super().__init__()
        self.X, self.every, self.options = X, positive("every", every), options
        self.history: list[Snapshot] = []

    def on_train_begin(self, logs: Any = None) -> None:
        if self.model.built and not self.history:
            self._record(0, {})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (epoch + 1) % self.every == 0:
            self._record(epoch + 1, dict(logs or {}))

    def _record(self, epoch: int, logs: dict[str, float]) -> None:
        result = extract(self.model, self.X, **self.options)
        before = self.history[-1].result if self.history else None
        comparable = before is not None and before.exact and result.exact
        changed = result.compare(before).count if comparable else None
        self.history.append(Snapshot(epoch, result, changed, logs))
