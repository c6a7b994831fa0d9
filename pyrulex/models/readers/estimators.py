"""Copying a fitted estimator: a network, or pipelines, ensembles and other wrappers around some."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.network.builder import Affine, Unsupported
from pyrulex.models.network.combining import (
    followed_by,
    one_output,
    piecewise_linear,
    weighted_mean,
)
from pyrulex.models.network.monotone import InnerCut, Link, Step, crossing
from pyrulex.models.network.network import Network
from pyrulex.models.readers.keras import keras_source
from pyrulex.models.readers.sklearn_steps import Branches, Subset, kind_of, run_steps
from pyrulex.models.readers.source import Source
from pyrulex.models.readers.torch import torch_source

_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}
_INCREASING = (np.exp, np.expm1, np.exp2, np.sinh)


@dataclass(frozen=True)
class Copy:
    """Our copy of an estimator.

    Attributes:
        network: gives the estimator's `predict`, or the last columns of its `predict_proba`.
        steps: the transformers before the network.
        scores: the library's own values of the network's outputs, where they are neither of those.
        cut: where `predict` changes class, if the network has one output.
        is_second: whether `predict` gives the second class for this probability of it.
        calibrator: scikit-learn's calibrator, if the network ends in a single one.
        link: what turns a regression network's output into the estimator's value.
    """

    network: Network
    steps: tuple[Any, ...] = ()
    scores: Callable[[Any], Any] | None = None
    cut: float = 0.5
    is_second: Callable[[Any], Any] = lambda p: p > 1 - p
    calibrator: Any = None
    link: Link | None = None

    @property
    def inner_cut(self) -> InnerCut | None:
        """Map the decision threshold back through the calibrator, to the uncalibrated probability.

        The result is an interval, to allow for rounding. It is None without a calibrator, or if the
        calibrated probability does not rise through the threshold.
        """
        if (calibrator := self.calibrator) is None:
            return None
        knots = getattr(calibrator, "X_thresholds_", None)

        def is_second(scores: Any, error: float) -> Any:
            return self.is_second(calibrator.predict(np.atleast_1d(scores)).astype(float) + error)

        error = 16 * self.network.precision
        if knots is not None and knots.dtype == float:
            # In doubles a flat part is exact, so one that lies on the cut has a definite class.
            # The curve is monotone between knots, but a slope may overshoot in its last float.
            answers = is_second(np.sort(np.r_[knots, np.nextafter(knots, -1)]), 0)
            error *= bool((answers[:-1] > answers[1:]).any())
        low = crossing(lambda score: is_second(score, error)[0], 0, 1)[0]
        high = crossing(lambda score: is_second(score, -error)[0], 0, 1)[1]
        return InnerCut(1 if knots is None else 2, low, high) if 0 < low < high < 1 else None


def read_estimator(model: Any) -> Copy:
    """Convert a fitted estimator or pipeline to a network and the transformers before it.

    Raise Unsupported if it is not made of neural networks that can be read.
    """
    steps, estimator = split_pipeline(model)
    if (reader := _READERS.get(_kind(estimator))) is None:
        name = type(estimator).__name__
        raise Unsupported(f"a {name} is not scikit-learn's multi-layer perceptron")
    copy = reader(estimator)
    scores = copy.scores
    return replace(
        copy,
        network=replace(copy.network, origin=estimator),
        steps=(*steps, *copy.steps),
        scores=scores and (lambda table: scores(run_steps(steps, table))),
    )


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Split a fitted model into its list of transformers and the final estimator."""
    check_fitted(model)
    if hasattr(model, "best_estimator_") and kind_of(model).endswith("SearchCV"):
        return split_pipeline(model.best_estimator_)
    if kind_of(model) == "FrozenEstimator":
        return split_pipeline(model.estimator)
    if kind_of(model) != "Pipeline":
        return [], model
    *steps, last = (step for _, step in model.steps if step not in (None, "passthrough"))
    inner, estimator = split_pipeline(last)
    return steps + inner, estimator


def check_fitted(step: Any) -> None:
    """Raise an InputError if a scikit-learn step or estimator has not been fitted."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if _kind(step).startswith("scikeras."):  # its tags are too old for `check_is_fitted`
            if not step.initialized_:
                raise NotFittedError
        elif kind_of(step) == "FixedThresholdClassifier":  # it can wrap a fitted one as it is
            check_fitted(getattr(step, "estimator_", step.estimator))
        elif kind_of(step) != "foreign" or hasattr(step, "predict"):
            check_is_fitted(step)
    except NotFittedError:
        raise InputError(f"the {type(step).__name__} is not fitted yet") from None


def _kind(estimator: Any) -> str:
    """Return an estimator's class name, or "foreign" if it is not a known library's own class.

    For skorch, SciKeras and Keras, the name has the library as a prefix.
    """
    for library in ("skorch", "scikeras", "keras"):
        if (name := kind_of(estimator, library)) != "foreign":
            return f"{library}.{name}"
    return kind_of(estimator)


def _mlp(mlp: Any) -> Copy:
    names = [mlp.activation] * (len(mlp.coefs_) - 1) + [mlp.out_activation_]
    if "exp" in names:
        raise Unsupported("its output is exponential")
    activations = [_ACTIVATIONS.get(name, name) for name in names]
    inputs = getattr(mlp, "feature_names_in_", None)
    network = Network.from_layers(mlp.coefs_, mlp.intercepts_, activations, inputs)
    is_single = mlp.coefs_[0].dtype == np.float32
    return Copy(replace(network, precision=2.0**-24) if is_single else network)


def _member(model: Any, classes: Any = None) -> Copy:
    """Convert an estimator inside an ensemble or another wrapper to a network.

    The network gives the probabilities of the wrapper's `classes` or, without them, the estimator's
    plain output. Raise Unsupported if it cannot.
    """
    copy = read_estimator(model)
    if copy.link:
        raise Unsupported("it averages values whose targets were transformed by a curve")
    if classes is None:
        return Copy(copy.network, copy.steps)
    if copy.scores:
        raise Unsupported(f"the {type(model).__name__} inside it does not give probabilities")
    if len(model.classes_) != len(classes):
        raise Unsupported("one of its members was fitted without one of the classes")
    network = one_output(copy.network) if len(classes) == 2 else copy.network
    return Copy(network, copy.steps, calibrator=copy.calibrator)


def _mean(
    ensemble: Any, members: Sequence[Copy], weights: Any = None, subsets: Sequence[Array] = ()
) -> Copy:
    """Combine the converted `members` of an ensemble into one network for their weighted mean.

    `subsets`, unless empty, has for each member the positions of the columns that it takes.
    """
    if len(members) == 1 and not subsets:
        return members[0]
    networks, steps = [member.network for member in members], []
    sizes = [len(network.inputs) for network in networks]
    if any(member.steps for member in members):
        firsts = [[Subset(own)] for own in subsets] or [[]] * len(members)
        branches = [[*first, *own.steps] for first, own in zip(firsts, members, strict=True)]
        steps, width = [Branches(branches, ensemble)], sum(sizes)
        inputs: Sequence[Array] = np.split(np.arange(width), np.cumsum(sizes)[:-1])
    else:
        width = ensemble.n_features_in_ if subsets else sizes[0]
        inputs = subsets or [np.arange(width)] * len(members)
    weights = np.ones(len(members)) if weights is None else np.array(weights, float)
    return Copy(weighted_mean(networks, inputs, weights, width), tuple(steps))


def _voting(model: Any) -> Copy:
    if getattr(model, "voting", "soft") != "soft":
        raise Unsupported('it counts votes, and only voting="soft" can be read')
    members = [_member(own, getattr(model, "classes_", None)) for own in model.estimators_]
    weights = model.weights
    if weights is not None:
        weights = [
            w for w, (_, own) in zip(weights, model.estimators, strict=True) if own != "drop"
        ]
    return _mean(model, members, weights)


def _bagging(model: Any) -> Copy:
    members = [_member(own, getattr(model, "classes_", None)) for own in model.estimators_]
    return _mean(model, members, subsets=model.estimators_features_)


def _calibrated(model: Any) -> Copy:
    if len(model.classes_) != 2:
        raise Unsupported("it calibrates more than two classes")
    return _mean(model, list(map(_calibrated_fold, model.calibrated_classifiers_)))


def _calibrated_fold(fold: Any) -> Copy:
    """Convert one fold of a CalibratedClassifierCV, an estimator and its calibrator, to a network.

    The calibrator is applied to the estimator's probability, not to its logit.
    """
    inner, calibrator = _member(fold.estimator, fold.classes), fold.calibrators[0]
    match kind_of(calibrator):
        case "_SigmoidCalibration":
            network = followed_by(
                inner.network,
                lambda b, p: b.activate(p.scaled(-calibrator.a_, -calibrator.b_), "sigmoid"),
            )
        case "IsotonicRegression" if calibrator.out_of_bounds == "clip":
            xs, ys = calibrator.X_thresholds_, calibrator.y_thresholds_
            network = piecewise_linear(inner.network, xs, ys)
        case _:
            raise Unsupported(f"its calibration is by {fold.method}, not sigmoid or isotonic")
    return Copy(network, inner.steps, calibrator=calibrator)


def _thresholded(model: Any) -> Copy:
    """Convert a FixedThresholdClassifier or TunedThresholdClassifierCV to a network.

    The result also has the probability of the second class at which the prediction changes.
    """
    inner = _member(getattr(model, "estimator_", model.estimator), model.classes_)
    if len(model.classes_) != 2 or model.response_method == "decision_function":
        raise Unsupported("its threshold is not on the probability of one of two classes")
    if kind_of(model) == "FixedThresholdClassifier":
        threshold, positive = 0.5 if model.threshold == "auto" else model.threshold, model.pos_label
    else:
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    if positive is not None and positive == model.classes_[0]:
        return replace(inner, cut=1 - float(threshold), is_second=lambda p: 1 - p < threshold)
    return replace(inner, cut=float(threshold), is_second=lambda p: p >= threshold)


def _transformed_target(model: Any) -> Copy:
    """Convert a TransformedTargetRegressor, with its inverse target transform, to a network.

    Leading linear steps become layers. The first non-linear step, such as exp, and all after it are
    kept outside the network, as the result's `link`.
    """
    inner = read_estimator(model.regressor_)
    network, link = inner.network, list(inner.link.steps if inner.link else ())
    for step in _inverse_steps(model.transformer_):
        if isinstance(step, np.ufunc):
            link.append(Step(step))
        elif link:
            link.append(Step(partial(_scaled, *step), float(np.abs(step[1]).max())))
        else:
            network = followed_by(network, partial(_scaling, *step))
    if not link:
        return Copy(network, inner.steps)
    if len(network.outputs) > 1:
        raise Unsupported("it transforms several targets by a curve")
    scalers = [] if inner.link else _inverse_steps(model.transformer_)

    def scores(table: Any) -> Array:
        values = np.asarray((inner.scores or model.regressor_.predict)(table), float)
        for step in scalers:
            if isinstance(step, np.ufunc):
                break
            values = _scaled(step[0], step[1], values)
        return values

    return Copy(network, inner.steps, scores, link=Link(tuple(link)))


def _scaled(scale: Any, shift: Any, values: Array) -> Array:
    return values * np.squeeze(scale) + np.squeeze(shift)


def _scaling(scale: Any, shift: Any, _: Any, y: Affine) -> Affine:
    return y.scaled(scale, shift)


def _inverse_steps(step: Any) -> list[Any]:
    """List in order the operations that undo the fitted target transformer `step`.

    Each is an increasing NumPy function, such as exp, or a (scale, shift) pair.
    """
    match kind_of(step):
        case "Pipeline":
            parts = [own for _, own in step.steps[::-1] if own not in (None, "passthrough")]
            return [inverse for part in parts for inverse in _inverse_steps(part)]
        case "StandardScaler":
            return [(step.scale_ if step.with_std else 1, step.mean_ if step.with_mean else 0)]
        case "RobustScaler":
            scale = step.scale_ if step.with_scaling else 1
            return [(scale, step.center_ if step.with_centering else 0)]
        case "MinMaxScaler":
            return [(1 / step.scale_.astype(float), -step.min_.astype(float) / step.scale_)]
        case "MaxAbsScaler":
            return [(step.scale_, 0)]
        case "FunctionTransformer" if step.inverse_func is None:
            return []
        case "FunctionTransformer" if step.inverse_func in _INCREASING and not step.inv_kw_args:
            return [step.inverse_func]
    raise Unsupported(
        f"its target's {type(step).__name__} is neither a scaler nor undone by NumPy's exp, expm1, "
        "exp2 or sinh"
    )


def _network_of(source: Source) -> Network:
    """Return the network read from a Keras or PyTorch model, or raise Unsupported.

    `source` describes the model, which must be readable and have a single output tensor.
    """
    if source.network is None:
        raise Unsupported(source.obstacle)
    if source.heads > 1:
        raise Unsupported("the network inside it has several outputs")
    return source.network


def _skorch(net: Any) -> Copy:
    """Convert a skorch estimator to a network that gives its predictions or probabilities.

    Its loss function says whether a softmax or a sigmoid follows the PyTorch module.
    """
    if net.predict_nonlinearity not in ("auto", None):
        raise Unsupported("it has a predict_nonlinearity of its own")
    source = torch_source(net.module_)
    network = _network_of(source)
    criteria = {c.__name__ for c in type(net.criterion_).mro() if net.predict_nonlinearity}
    if source.scores:  # the module ends in a log-softmax, and our copy in a softmax
        is_squashed = "CrossEntropyLoss" in criteria
        return Copy(network, scores=None if is_squashed else source.scores)
    for criterion, name in (("CrossEntropyLoss", "softmax"), ("BCEWithLogitsLoss", "sigmoid")):
        if criterion in criteria:
            network = _squashed(network, name)
    if type(net).__name__ != "NeuralNetBinaryClassifier":
        return Copy(network)
    return Copy(network, cut=float(net.threshold))


def _squashed(network: Network, activation: str) -> Network:
    """Return the network with an `activation`, such as "softmax", applied to its outputs."""
    if (last := network.last_layer) is None or last.activation != "linear":
        return followed_by(network, lambda builder, y: builder.activate(y, activation))
    return replace(network, layers=(*network.layers[:-1], replace(last, activation=activation)))


def _scikeras(model: Any) -> Copy:
    if hasattr(model, "classes_") and model.target_type_ not in ("binary", "multiclass"):
        raise Unsupported(f"its target is of the type {model.target_type_}")
    return Copy(_network_of(keras_source(model.model_)))


def _keras_wrapper(model: Any) -> Copy:
    """Convert Keras's SKLearnClassifier or SKLearnRegressor to the network that it wraps."""
    source = keras_source(model.model_)
    return Copy(_network_of(source), scores=source.call if hasattr(model, "classes_") else None)


_READERS: dict[str, Callable[[Any], Copy]] = {
    "MLPClassifier": _mlp,
    "MLPRegressor": _mlp,
    "VotingClassifier": _voting,
    "VotingRegressor": _voting,
    "BaggingClassifier": _bagging,
    "BaggingRegressor": _bagging,
    "CalibratedClassifierCV": _calibrated,
    "FixedThresholdClassifier": _thresholded,
    "TunedThresholdClassifierCV": _thresholded,
    "TransformedTargetRegressor": _transformed_target,
    "skorch.NeuralNetClassifier": _skorch,
    "skorch.NeuralNetBinaryClassifier": _skorch,
    "skorch.NeuralNetRegressor": _skorch,
    "scikeras.KerasClassifier": _scikeras,
    "scikeras.KerasRegressor": _scikeras,
    "keras.SKLearnClassifier": _keras_wrapper,
    "keras.SKLearnRegressor": _keras_wrapper,
}
