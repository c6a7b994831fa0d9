"""One random model: extract exact rules, and compare them with its library on every input."""

import traceback
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator

import pyrulex
from experiments.random_models.case import Case, some_rows, take
from pyrulex.models import as_model

LIBRARIES = {
    "Keras": "keras_graphs",
    "scikit-learn": "sklearn_pipelines",
    "ONNX": "onnx_graphs",
    "PyTorch": "torch_modules",
}
_TAKING_TURNS = list(LIBRARIES)[:3]  # PyTorch is optional, so it is tried only on request
READ = "right, with the weights read"
BLACK_BOX = "right, as a black box"
MISMATCH = "right, as a black box after a mismatch"
REFUSED = "refused"
WRONG = "WRONG"
CRASHED = "CRASHED"
OUTCOMES = (READ, BLACK_BOX, MISMATCH, REFUSED, WRONG, CRASHED)


@dataclass(frozen=True)
class Trial:
    seed: int
    library: str
    steps: list[str]
    outcome: str
    cause: str

    @property
    def failed(self) -> bool:
        return self.outcome in (WRONG, CRASHED)

    def __str__(self) -> str:
        cause = " ".join(self.cause.split())
        return f"seed {self.seed}: {cause:.300} [{'; '.join(self.steps)}]"


def run_trial(seed: int, library: str | None = None) -> Trial:
    """Try one model. Unless a library is named, they take turns, seed by seed."""
    library = library or _TAKING_TURNS[seed % len(_TAKING_TURNS)]
    generate = import_module(f"{__package__}.{LIBRARIES[library]}").generate
    random = np.random.default_rng(seed)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        case = generate(random, Path(folder))
        while _is_one_sided(case):
            case = generate(random, Path(folder))
        return Trial(seed, library, case.steps, *judge(case, random))


def _is_one_sided(case: Case) -> bool:
    """Rules for a model that nearly always says the same could be right by luck."""
    counts = np.unique(case.answer(case.rows), return_counts=True)[1]
    return bool(counts.max() > 0.9 * counts.sum())


def judge(case: Case, random: Generator) -> tuple[str, str]:
    """The outcome and its cause. pyrulex sees only a few of the inputs."""
    X, wanted = some_rows(random, case.rows), case.answer(case.rows)
    try:
        try:
            result = pyrulex.extract(case.source, X, "exact", **case.options)
        except pyrulex.Error as error:
            return REFUSED, str(error)
        found = result.predict(case.rows)
        differing = np.flatnonzero(found != wanted)
        # At a tie, a library may answer a row alone otherwise than in a batch. Either is right.
        if any(case.answer(take(case.rows, [i]))[0] != found[i] for i in differing):
            return WRONG, f"{len(differing)} of {len(wanted)} inputs"
        if result.view.basis == "mismatch":
            return MISMATCH, result.view.cause
        model = as_model(case.source, X, discrete=True, **case.options)
        return (BLACK_BOX, model.obstacle) if model.network is None else (READ, "")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return CRASHED, f"{error!r:.300} at {Path(place.filename).name}:{place.lineno}"
