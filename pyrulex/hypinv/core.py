"""HypInv: add hyperplanes that touch the decision boundary, until the tree is faithful enough.

1. Pick some samples on which the tree and the network disagree.
2. For each, find the closest point of the boundary and the tangent plane there (`_tangents`).
3. Keep the plane that could correct most samples (`_merit`).
4. Rebuild the tree from all the planes so far, and repeat.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex._util.options import choice
from pyrulex._util.progress import reporter
from pyrulex.data.numbers import short_between, significant
from pyrulex.data.values import Array
from pyrulex.hypinv.boundary import Boundary
from pyrulex.hypinv.model import NetForHypinv, NetworkForHypinv
from pyrulex.methods.surrogate.numeric_columns import NumericColumns
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.models.network import Network
from pyrulex.tree import Leaf, LinearRule, RuleTree
from pyrulex.tree.build import attribute_ranges, centre_and_scale, grow_from_tests, numeric_rows
from pyrulex.tree.ruleex.spelling import with_defaults
from pyrulex.tree.traversal import bottom_up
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
    """Extract a tree of LinearRules, each a hyperplane that touches the decision boundary.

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
    centre, scale = centre_and_scale(x)
    boundary = Boundary(
        net, centre, scale, (x - centre) / scale, ((bounds.T - centre) / scale).T, random
    )
    by_size = METHODS[2 if net.use_modified_loss else (x.shape[1] >= 60) + (x.shape[1] > 300)]
    method = choice("method", settings["method"] or by_size, METHODS)
    if not settings["use_training_points"]:
        uniform = random.uniform(bounds[:, 0], bounds[:, 1], (max(1000, len(x)), x.shape[1]))
        x = np.vstack([x, uniform])
    scores = net.scores(x)
    labels = scores.argmax(axis=1)
    first_eligible = 0 if settings["use_training_points"] else len(boundary.samples)
    eligible = np.arange(len(x)) >= first_eligible

    def build(planes: list[LinearRule]) -> tuple[RuleTree, Array]:
        """Grow and prune a tree from the planes. Return it, and a mask of its errors on x."""
        full = grow_from_tests(planes, x, labels, scores.shape[1], settings["max_depth"])
        root = unfold(full, x, labels, settings["min_gain"] * len(x))
        tree = RuleTree.of(root, schema, range(scores.shape[1]))
        return tree, tree.eval_all(x) != labels

    planes: list[LinearRule] = []
    tree, wrong = build(planes)
    history = [float(1 - wrong.mean())]
    with reporter(settings["progress"]) as report:
        while len(planes) < settings["max_rules"] and history[-1] < settings["thresh_fidelity"]:
            check_time()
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
    """Make a function that scores a candidate hyperplane as the next split of the `tree`.

    The score is how many samples of `x` would get their class in `labels`, if the hyperplane split
    every leaf and each new leaf predicted its majority. `classes` is the number of classes.
    """
    flat = tree.flat()
    cells = 2 * flat.walk(x)

    def right(plane: LinearRule) -> int:
        keys = (cells + plane.eval_all(x)) * classes + labels
        counts = np.bincount(keys, minlength=2 * flat.graph.leaves * classes)
        return counts.reshape(-1, classes).max(axis=1).sum()

    return right


def _tangents(
    boundary: Boundary, start: Array, method: str, settings: dict[str, Any]
) -> list[LinearRule]:
    """Find a hyperplane tangent to the decision boundary near each standardised point of `start`.

    `method` names the search for the nearest boundary point, and `settings` are `hypinv`'s params.
    """
    if method == "evolutionary":
        points = boundary.by_evolution(start)
    elif method == "sliding":
        points = boundary.by_sliding(start, settings["max_sliding_steps"])
    else:
        descent = settings["gtrain_params"]
        steps, rate = descent.get("num_steps", 30), descent.get("learning_rate", 0.5)
        points = boundary.by_modified_cost(start, boundary.model.mu, steps, rate)
    # The gradient is the boundary's normal. Where it is 0, the line from the closest point to the
    # start approximates the normal.
    normals = boundary.normal(points, boundary.contrast(points))
    normals = np.where(normals.any(axis=1, keepdims=True), normals, start - points)
    planes = []
    for normal, point in zip(normals, points, strict=True):
        normal = normal / max(abs(normal).max(), 1e-300)
        a = significant(np.where(abs(normal) < 1e-3, 0, normal) / boundary.scale, 3)
        b = a @ boundary.raw(point)
        planes.append(LinearRule(a, short_between(b - 1e-3, b + 1e-3)))
    return planes


class _ModelScores(NetForHypinv):
    """Presents any model to HypInv, by its log probabilities on rows encoded as numbers."""

    def __init__(self, problem: Problem, numbers: NumericColumns) -> None:
        self.probabilities = problem.scorer(numbers)

    def eval(self, x: Array) -> Array:
        return np.log(self.probabilities(x) + 1e-300)

    def gradient(self, x: Array, weights: Array, steps: Array) -> Array:
        """Estimate the input gradient of the `weights`-weighted class scores at each row of `x`.

        The finite-difference `steps` are made 300 times as long. Short steps would often give 0,
        since a model such as a forest is flat almost everywhere.
        """
        return super().gradient(x, weights, 300 * steps)


def solve(problem: Problem, samples: int = 5000, hyperplanes: int = 10, **params: Any) -> RuleTree:
    """Extract a tree of linear tests from the problem's model by the HypInv method.

    Synthetic rows are added until there are `samples` rows, and at most `hyperplanes` planes are
    found. `params` are those of `hypinv`, except that its "method" is called `search` here.
    """
    problem.need_classes("hypinv")
    model, seed = problem.model, problem.seed()
    codes = problem.augmented(samples)
    numbers = NumericColumns(problem.schema, codes)
    x = numbers.encode(codes)
    net: NetForHypinv = _ModelScores(problem, numbers)
    plain = model.additive and np.array_equal(model.inputs(codes), x)
    if plain and all(la.activation != "threshold" for la in model.scorer.layers):
        net = NetworkForHypinv(model.scorer, model.cut)
    else:
        params.setdefault("search", "evolutionary")
    given = {"seed": seed, "progress": problem.progress, "max_rules": hyperplanes}
    given["method"] = params.pop("search", None)
    tree = hypinv(net, x, given | params)
    tree.root = numbers.translate(tree.root)
    if tree.root and any(f.gap_is_nan or f.time for f in problem.schema.features):
        # Each hyperplane has become several, for gaps and periods. Those that pay make a new tree,
        # in which the best come first, so that a budget of rules keeps them.
        price = params.get("min_gain", DEFAULTS["min_gain"]) * len(codes)
        labels = model.decide(codes, exactly=False)
        nodes = bottom_up(unfold(tree.root, codes, labels, price))
        tests = [node for node in nodes if not isinstance(node, Leaf)]
        grown = grow_from_tests(tests, codes, labels, len(model.labels), params.get("max_depth"))
        tree.root = unfold(grown, codes, labels, price)
    return tree
