"""Adding hyperplanes where the tree and the network disagree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrulex._util.options import choice
from pyrulex._util.progress import reporter
from pyrulex.data.schema import Array
from pyrulex.hypinv.boundary import Boundary
from pyrulex.hypinv.model import NetForHypinv, NetworkForHypinv
from pyrulex.network import Network
from pyrulex.surrogate.problem import Problem
from pyrulex.tree import Leaf, LinearRule, RuleTree, build_from_rules
from pyrulex.tree.build import attribute_ranges, numeric_rows
from pyrulex.tree.ruleex.spelling import with_defaults
from pyrulex.tree.splits import one_hot, short_between
from pyrulex.tree.unfolding import unfold

DEFAULTS: dict[str, Any] = {
    "max_rules": 10,
    "max_depth": None,
    "thresh_fidelity": 0.95,
    "use_training_points": True,
    "method": None,
    "max_sliding_steps": 10,
    "gtrain_params": {},
    "candidates": 12,
    "min_gain": 0.0005,
    "verbose": 0,
    "seed": 0,
    "progress": None,
}
METHODS = ("evolutionary", "sliding", "modified_cost")


def hypinv(
    model: NetForHypinv | Network,
    x: Any,
    params: Mapping[str, Any] | None = None,
    input_range: Any = None,
) -> RuleTree:
    """A tree of LinearRules, each a hyperplane that touches the decision boundary.

    `input_range` has a [least, most] for each attribute, by default the range of x. `params`:

    - max_rules, the most hyperplanes; max_depth; thresh_fidelity, at which to stop
    - use_training_points: look for errors among x, or else among uniform samples of the range
    - method: "evolutionary" (the default below 60 attributes), "sliding" (to 300) or
      "modified_cost" (beyond, or if the model has use_modified_loss)
    - max_sliding_steps; gtrain_params, with num_steps and learning_rate for the modified cost.
      Its other entries tuned the gtrain package, and are ignored
    - candidates: how many errors are tried for each new hyperplane
    - min_gain: the share of the samples that a rule must put right to stay
    - verbose, seed, progress
    """
    settings = with_defaults(params, DEFAULTS)
    net = NetworkForHypinv(model) if isinstance(model, Network) else model
    x, schema = numeric_rows(x)
    random, bounds = np.random.default_rng(settings["seed"]), attribute_ranges(input_range, x)
    centre, scale = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    boundary = Boundary(
        net, centre, scale, (x - centre) / scale, ((bounds.T - centre) / scale).T, random
    )
    by_size = METHODS[2 if net.use_modified_loss else (x.shape[1] >= 60) + (x.shape[1] > 300)]
    method = choice("method", settings["method"] or by_size, METHODS)
    if not settings["use_training_points"]:
        x = np.vstack(
            [x, random.uniform(bounds[:, 0], bounds[:, 1], (max(1000, len(x)), x.shape[1]))]
        )
    scores = net.scores(x)
    labels = scores.argmax(axis=1)
    eligible = np.arange(len(x)) >= (
        0 if settings["use_training_points"] else len(boundary.samples)
    )

    def build(planes: list[LinearRule]) -> tuple[RuleTree, Array]:
        full = build_from_rules(planes, x, one_hot(labels, scores.shape[1]), settings["max_depth"])
        root = unfold(full.root or Leaf(), x, labels, settings["min_gain"] * len(x))
        tree = RuleTree.of(root, schema, range(scores.shape[1]))
        return tree, tree.eval_all(x) != labels

    planes: list[LinearRule] = []
    tree, wrong = build(planes)
    history = [float(1 - wrong.mean())]
    with reporter(settings["progress"]) as report:
        while len(planes) < settings["max_rules"] and history[-1] < settings["thresh_fidelity"]:
            errors = random.permutation(np.flatnonzero(wrong & eligible))[: settings["candidates"]]
            if not len(errors):
                break
            tangents = _tangents(boundary, (x[errors] - centre) / scale, method, settings)
            planes.append(max(tangents, key=_merit(tree, x, labels, scores.shape[1])))
            tree, wrong = build(planes)
            history.append(float(1 - wrong.mean()))
            if settings["verbose"]:
                print(f"hyperplane {len(planes)}: fidelity {history[-1]:.4f}")
            if report:
                report("hyperplanes", len(planes))
    tree.fill_hits(x, labels)
    tree.info = {
        "training_fidelity": history[-1],
        "history": history,
        "hyperplanes": len(planes),
        "method": method,
    }
    return tree


def _merit(tree: RuleTree, x: Array, labels: Array, classes: int) -> Any:
    """How many samples the tree could get right if a plane split each of its leaves."""
    flat = tree.flat()
    cells = 2 * flat.walk(x)

    def right(plane: LinearRule) -> int:
        keys = (cells + plane.eval_all(x)) * classes + labels
        return (
            np.bincount(keys, minlength=2 * flat.graph.leaves * classes)
            .reshape(-1, classes)
            .max(axis=1)
            .sum()
        )

    return right


def _tangents(
    boundary: Boundary, start: Array, method: str, settings: dict[str, Any]
) -> list[LinearRule]:
    if method == "evolutionary":
        points = boundary.by_evolution(start)
    elif method == "sliding":
        points = boundary.by_sliding(start, settings["max_sliding_steps"])
    else:
        descent: dict[str, Any] = {"num_steps": 30, "learning_rate": 0.5}
        descent |= {
            name: settings["gtrain_params"][name]
            for name in descent.keys() & settings["gtrain_params"].keys()
        }
        points = boundary.by_modified_cost(start, boundary.model.mu, **descent)
    # At the closest point, the way from the start is the boundary's normal. The gradient gives it
    # more precisely, where there is one.
    normals = boundary.normal(points, boundary.contrast(points))
    normals = np.where(normals.any(axis=1, keepdims=True), normals, start - points)
    planes = []
    for normal, point in zip(normals, points, strict=True):
        normal = normal / max(abs(normal).max(), 1e-300)
        a = np.array(
            [float(f"{w:.3g}") for w in np.where(abs(normal) < 1e-3, 0, normal) / boundary.scale]
        )
        b = a @ (boundary.centre + point * boundary.scale)
        planes.append(LinearRule(a, short_between(b - 1e-3, b + 1e-3)))
    return planes


class _ModelScores(NetForHypinv):
    """Any model on `Problem.numbers`, for one whose own gradients are out of reach."""

    def __init__(self, problem: Problem) -> None:
        self.probabilities = problem.scorer()

    def eval(self, x: Array) -> Array:
        return np.log(self.probabilities(x) + 1e-300)

    def gradient(self, x: Array, weights: Array, steps: Array) -> Array:
        """Long steps, for such a model may be flat almost everywhere."""
        return super().gradient(x, weights, 300 * steps)


def solve(problem: Problem, samples: int = 5000, hyperplanes: int = 10, **params: Any) -> RuleTree:
    """HypInv for `extract`. `hyperplanes` is its max_rules, and `search` its method."""
    problem.need_classes("hypinv")
    model = problem.model
    net: NetForHypinv = _ModelScores(problem)
    plain = all(feature.signals == (0, 1) for feature in problem.schema.features)
    if model.additive and plain and all(la.activation != "threshold" for la in model.scorer.layers):
        net = NetworkForHypinv(model.scorer, model.cut)
    else:
        params.setdefault("search", "evolutionary")
    given = {"seed": problem.seed(), "progress": problem.progress, "max_rules": hyperplanes}
    given["method"] = params.pop("search", None)
    tree = hypinv(net, problem.numbers(problem.augmented(samples)), given | params)
    tree.root = problem.lift(tree.root)
    return tree
