"""Files of skops, opened only if each type in them is one that cannot run code from the file.

A file can call whatever is trusted, with arguments of its own, and set any attribute of it. So
beyond skops's own list we trust, by whole name, only plain records and functions of numbers.
SciPy's distributions are left out: they `exec` a text that is part of their state.
"""

from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.errors import InputError, listing, require
from pyrulex.models.readers.sizes import check_archive
from pyrulex.models.readers.source import as_input_error

# What fitting leaves in an estimator: calibrators, optimisers, scorers, and the choice of columns.
_RECORDS = (
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
)
_COLUMN_TYPES = (object, np.dtype, np.number, np.integer, np.floating, np.object_)
_FEATURE_SCORES = (
    *("chi2", "f_classif", "f_regression", "r_regression"),
    *("mutual_info_classif", "mutual_info_regression"),
)


def load_skops(path: Path) -> Any:
    """Load the model in a .skops file, refusing any type that is not known to be harmless."""
    io = require("skops.io", "skops")
    with as_input_error(f"{path} is not a whole skops file"):
        check_archive(path)
        unknown = io.get_untrusted_types(file=path)
        if foreign := sorted(set(unknown) - _harmless()):
            raise InputError(
                f"{path} holds types that could run code: {listing(foreign)}. If it is a search, "
                "save its best_estimator_; or load it yourself and pass the live model. A command "
                "can open a pickle that you trust, with --allow-pickle"
            )
        return io.load(path, trusted=unknown)


def _harmless() -> set[str]:
    """Return the full names of the types and functions that we trust beyond skops's own list.

    The names come from the installed libraries, so a file cannot make us import anything.
    """
    from sklearn import feature_selection, metrics, model_selection

    splitters = [
        item
        for item in vars(model_selection).values()
        if isinstance(item, type) and hasattr(item, "get_n_splits")
    ]
    # No public attribute gives a scorer's function. Without this one, the function is not trusted.
    scorers = map(metrics.get_scorer, metrics.get_scorer_names())
    measures = [scorer._score_func for scorer in scorers if hasattr(scorer, "_score_func")]
    measures += [metrics.fbeta_score, metrics.cohen_kappa_score]
    measures += [getattr(feature_selection, name) for name in _FEATURE_SCORES]
    known = (*splitters, *measures, *_COLUMN_TYPES, *np.sctypeDict.values())
    ufuncs = {
        f"{module}.{item.__name__}"
        for item in vars(np).values()
        if isinstance(item, np.ufunc)
        for module in ("numpy", "numpy.core._multiarray_umath", "numpy._core._multiarray_umath")
    }
    return {*_RECORDS, *ufuncs, *(f"{item.__module__}.{item.__name__}" for item in known)}
