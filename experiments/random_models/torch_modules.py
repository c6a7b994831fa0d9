"""Random PyTorch modules: an embedding of an index column, before the mean of some networks."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from experiments.random_models.case import Case, all_inputs, decided, pick

INDICES = 3


class Ensemble(nn.Module):
    """The first column is an index. The others are scaled by their `mean` and `spread`."""

    def __init__(self, random: Generator, mean: np.ndarray, spread: np.ndarray, outputs: int):
        super().__init__()
        torch.manual_seed(random.integers(2**31))
        self.embedding = nn.Embedding(INDICES, 2)
        # BatchNorm1d scales a lone row by another formula than a batch. With a large mean, the
        # module would then have no single answer for a row to check against.
        self.centre, self.spread = torch.tensor(mean).float(), torch.tensor(spread).float()
        self.members = nn.ModuleList(
            _member(random, len(mean) + 2, outputs) for _ in range(random.integers(1, 4))
        )
        self.eval()

    def forward(self, x: Any) -> Any:
        z = torch.cat([self.embedding(x[:, 0].long()), (x[:, 1:] - self.centre) / self.spread], 1)
        return torch.stack([member(z) for member in self.members]).mean(0)

    def scores(self, rows: Any) -> np.ndarray:
        return self(torch.tensor(np.asarray(rows, np.float32))).detach().numpy()


def _member(random: Generator, inputs: int, outputs: int) -> nn.Module:
    activation = pick(random, [nn.ReLU, nn.ReLU, nn.Mish, nn.Softplus, nn.GELU])
    norm = pick(random, [nn.Identity, nn.LayerNorm])
    return nn.Sequential(nn.Linear(inputs, 6), norm(6), activation(), nn.Linear(6, outputs, False))


def ensemble_for(random: Generator, rows: np.ndarray, outputs: int) -> Ensemble:
    """Draw a module for rows whose first column is an index. It gives logits."""
    return Ensemble(random, rows[:, 1:].mean(axis=0), rows[:, 1:].std(axis=0), outputs)


def generate(random: Generator, folder: Path) -> Case:
    numbers = all_inputs(random).to_numpy(np.float32)
    indices = np.repeat(np.arange(INDICES, dtype=np.float32), len(numbers))
    rows = np.c_[indices, np.tile(numbers, (INDICES, 1))]
    module = ensemble_for(random, rows, outputs := pick(random, [2, 3]))
    steps = [" ".join(str(module).split())]
    if random.random() < 0.3 and find_spec("skorch"):
        net = in_skorch(module, outputs)
        return Case(net, rows, net.predict, ["skorch", *steps])
    return Case(module, rows, lambda table: decided(module.scores(table), 0), steps)


def in_skorch(module: nn.Module, outputs: int) -> Any:
    """Wrap a module that gives so many logits as a skorch classifier."""
    from skorch import NeuralNetClassifier

    classes = list(range(outputs))
    return NeuralNetClassifier(module, criterion=nn.CrossEntropyLoss, classes=classes).initialize()
