"""ANN-DT: grow a decision tree on the network's answers, with new samples where they run short.

At each node (`_Grower.grow`):

1. If it has too few samples, draw more within its bounds and have the network label them.
2. Choose an attribute and a threshold.
3. Make a leaf if a stopping rule applies, or else split the samples and go on in both branches.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex._util.options import choice
from pyrulex._util.progress import reporter
from pyrulex.anndt.measures import EntropyMeasure, FidelityGain, MeasureOptimized
from pyrulex.anndt.sampling import NormalSampler, Sampler
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.tree import AxisRule, Rule, RuleTree
from pyrulex.tree.build import attribute_ranges, majority_leaf, numeric_rows, record_hits
from pyrulex.tree.ruleex.spelling import any_spelling, with_defaults
from pyrulex.tree.splits import best_threshold, class_indices, divides, entropy
from pyrulex.tree.traversal import top_down

DEFAULTS = {
    "max_depth": 6,
    "min_samples": 50,
    "min_train": 1,
    "min_split_fraction": 0.0,
    "attribute_selection": None,
    "significance_level": 0.05,
    "force_depth": 0,
    "verbose": 0,
    "seed": 0,
    "progress": None,
}
SELECTIONS = ("absolute_variation", "misclassification")


@any_spelling
def anndt(
    model_fun: Callable[[Array], Any],
    x: Any,
    params: Mapping[str, Any] | None = None,
    MeasureClass: Callable[[], MeasureOptimized] | None = None,
    stat_test: Callable[[Array, Array, float], bool] | None = None,
    sampler: Sampler | None = None,
    init_restrictions: Any = None,
) -> RuleTree:
    """Grow a tree of axis splits that mimics `model_fun`, which gives a score for each class.

    `init_restrictions` has a [least, most] for each attribute, by default the range of x. `params`:

    - max_depth; min_train, the fewest training samples to split; min_split_fraction, the smallest
      share of a branch
    - min_samples: a node with fewer gets new ones from the sampler
    - attribute_selection: None tries every attribute; "absolute_variation" and "misclassification"
      choose one first. If the best split is no better than noise, absolute variation chooses
    - significance_level for `stat_test`, which applies from the depth force_depth on
    - verbose, seed, progress
    """
    settings = with_defaults(params, DEFAULTS)
    x, schema = numeric_rows(x)
    if settings["attribute_selection"] is not None:
        choice("attribute_selection", settings["attribute_selection"], SELECTIONS)
    random = np.random.default_rng(settings["seed"])
    sampler = sampler or NormalSampler(x)
    sampler.random = random
    measure = (MeasureClass or EntropyMeasure)()
    grower = _Grower(model_fun, measure, stat_test, sampler, random, settings)
    outputs = grower.ask(x)
    root = grower.grow(x, outputs, attribute_ranges(init_restrictions, x))
    tree = RuleTree.of(root, schema, range(max(2, outputs.shape[1])))
    tree.delete_class_redundancy()
    fidelity = float((tree.eval_all(x) == class_indices(outputs)).mean())
    tree.info = {
        "training_fidelity": fidelity,
        "generated_samples": grower.generated,
        "stops": grower.stops,
    }
    return tree


class _Samples(NamedTuple):
    """The samples at one node of the tree."""

    x: Array
    outputs: Array  # the network's scores
    given: Array  # a mask of the training samples; the others were generated
    bounds: Array  # a [least, most] for each attribute, from the tests above
    depth: int

    def branch(self, mask: Array, bounds: Array) -> "_Samples":
        """Return the samples of a child node: those of this node that `mask` selects.

        `bounds` has the child's [lowest, highest] value for each attribute.
        """
        return _Samples(self.x[mask], self.outputs[mask], self.given[mask], bounds, self.depth + 1)


@dataclass
class _Grower:
    """The state of one run of ANN-DT.

    `generated` counts the new samples, and `stops` how many leaves each stopping rule made.
    """

    model_fun: Callable[[Array], Any]
    measure: MeasureOptimized
    stat_test: Callable[[Array, Array, float], bool] | None
    sampler: Sampler
    random: np.random.Generator
    settings: dict[str, Any]
    generated: int = 0
    stops: dict[str, int] = field(default_factory=dict)

    def ask(self, x: Array) -> Array:
        """Run the network, and check that it gives a row of scores for each sample."""
        outputs = np.asarray(self.model_fun(x), float)
        if outputs.shape[:1] != (len(x),) or np.isnan(outputs).any():
            raise InputError("model_fun must give a row of scores, without NaN, for each sample")
        return outputs.reshape(len(x), -1)

    def grow(self, x: Array, outputs: Array, bounds: Array) -> Rule:
        """Grow the whole tree from the training samples `x`, and return its root.

        `outputs` are the network's scores for `x`. `bounds` has a [least, most] for each attribute.
        """

        def expand(here: _Samples) -> tuple[Rule, dict[bool, _Samples]]:
            check_time()
            here = self.top_up(here)
            x, outputs, given, bounds, depth = here
            hits = np.bincount(class_indices(outputs), minlength=max(2, outputs.shape[1]))
            found = self.split(x, outputs, int(given.sum()), hits, depth)
            node = majority_leaf(hits) if isinstance(found, str) else found
            if self.settings["verbose"]:
                print(f"{'  ' * depth}{node.to_string()} ({len(x)} samples)")
            if isinstance(found, str):
                self.stops[found] = self.stops.get(found, 0) + 1
                if report:
                    report("leaves", sum(self.stops.values()))
                return node, {}
            high, above, below = found.eval_all(x), bounds.copy(), bounds.copy()
            record_hits(found, hits, high)
            above[found.i, 0], below[found.i, 1] = np.nextafter(found.b, np.inf), found.b
            return found, {True: here.branch(high, above), False: here.branch(~high, below)}

        with reporter(self.settings["progress"]) as report:
            return top_down(_Samples(x, outputs, np.ones(len(x), bool), bounds, 0), expand)

    def top_up(self, here: _Samples) -> _Samples:
        """Return a node's samples `here`, with generated ones added if there are under min_samples.

        The new samples lie within the node's bounds, and are labelled by the network.
        """
        x, outputs, given, bounds, _ = here
        if (missing := self.settings["min_samples"] - len(x)) <= 0:
            return here
        new = np.asarray(self.sampler.generate_x(x[given], missing, bounds), float)
        new = new.reshape(-1, x.shape[1])
        new = new[((new >= bounds[:, 0]) & (new <= bounds[:, 1])).all(axis=1)]
        if not len(new):
            return here
        self.generated += len(new)
        return here._replace(
            x=np.vstack([x, new]),
            outputs=np.vstack([outputs, self.ask(new)]),
            given=np.r_[given, np.zeros(len(new), bool)],
        )

    def split(
        self, x: Array, outputs: Array, given: int, hits: Array, depth: int
    ) -> AxisRule | str:
        """Return the best threshold test for a node's samples `x`, or a string saying why to stop.

        `outputs` are the network's scores for `x`, and `hits` the class counts. `given` is how many
        of the samples come from the training set and were not generated.
        """
        settings = self.settings
        if hits.max() == len(x):
            return "pure"
        if settings["max_depth"] is not None and depth >= settings["max_depth"]:
            return "max_depth"
        if given < settings["min_train"]:
            return "min_train"
        attributes = np.flatnonzero(x.min(axis=0) < x.max(axis=0)).tolist()
        if settings["attribute_selection"] and len(attributes):
            if settings["attribute_selection"] == "absolute_variation":
                merits = [self.variation(x, outputs, i)[0] for i in attributes]
            else:
                errors = FidelityGain()
                classes = errors.targets(outputs)
                merits = [errors.find_split(x[:, i], classes)[1] for i in attributes]
            attributes = [attributes[np.argmax(merits)]]
        targets = self.measure.targets(outputs)
        cuts = [(i, *self.measure.find_split(x[:, i], targets)) for i in attributes]
        i, threshold, gain = max(cuts, key=lambda cut: cut[2], default=(0, np.nan, 0))
        if gain > 0 and _is_noise(x, outputs, x[:, i] > threshold, hits):
            _, threshold, i = max((*self.variation(x, outputs, i), i) for i in attributes)
        high = x[:, i] > threshold
        if gain <= 0 or not divides(high):
            return "no gain"
        if min(high.mean(), 1 - high.mean()) < settings["min_split_fraction"]:
            return "min_split_fraction"
        stat_test = self.stat_test if depth >= settings["force_depth"] else None
        if stat_test and not stat_test(
            outputs[high], outputs[~high], settings["significance_level"]
        ):
            return "stat_test"
        return AxisRule(i, threshold)

    def variation(self, x: Array, outputs: Array, i: int) -> tuple[float, float]:
        """Measure how much the network's output depends on attribute i, and pick a threshold.

        Random samples from `x`, whose scores are `outputs`, get another sample's value of attribute
        i. Returns the mean absolute change of the scores, and the threshold that best separates old
        from new values in the cases where the change is large.
        """
        first, second = self.random.integers(len(x), size=(2, 400))
        moved = x[first]
        moved[:, i] = x[second, i]
        change = abs(self.ask(moved) - outputs[first]).sum(axis=1)
        ends = np.sort([x[first, i], x[second, i]], axis=0).ravel()
        excess = np.r_[change - change.mean(), change.mean() - change][:, None]
        # A move counts + at its lower end and - at its upper end. In the sum below a threshold
        # these cancel, unless the move crosses the threshold.
        threshold, _ = best_threshold(ends, excess, lambda sums, _: -abs(sums[..., 0]))
        return float(change.mean()), threshold


def _is_noise(x: Array, outputs: Array, high: Array, hits: Array) -> bool:
    """Whether a split separates the classes no better than chance, as happens on an XOR.

    `outputs` are the network's scores for the samples `x`, `hits` their class counts, and `high`
    marks one side of the split. The best of n candidate splits gains about log2(n) bits by luck, so
    a real one must gain more. A small or nearly pure node gives False.
    """
    if len(x) < 200 or hits.max() > 0.75 * len(x):
        return False
    above = np.bincount(class_indices(outputs[high]), minlength=len(hits))
    whole, *sides = (entropy(part, part.sum()) for part in (hits, above, hits - above))
    return bool(whole - sum(sides) < np.log2(x.size))


class _RowSampler(NormalSampler):
    """Samples along the differences between a node's rows, which keeps them close to the data."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.numbers.encode(problem.codes))
        self.problem = problem

    def generate_x(self, train_x: Array, number: int, restrictions: Array) -> Array:
        if not len(train_x):
            return train_x
        problem, rows = self.problem, train_x[self.random.integers(len(train_x), size=(3, number))]
        moved = rows[0] + self.random.normal(0, 0.5, (number, 1)) * (rows[1] - rows[2])
        codes = problem.numbers.decode(np.clip(moved, *restrictions.T))
        codes = problem.neighbourhood.snap(codes)
        return problem.numbers.encode(codes[problem.neighbourhood.is_valid(codes)])


def solve(problem: Problem, samples: int = 4000, **params: Any) -> RuleTree:
    """Extract a rule tree from the problem's model by the ANN-DT method.

    Synthetic rows are added until there are `samples` rows. Other options are the entries of
    `anndt`'s `params`, and its arguments `MeasureClass` and `stat_test`.
    """
    problem.need_classes("anndt")
    parts = {name: params.pop(name) for name in ("MeasureClass", "stat_test") if name in params}
    scores = problem.scorer(problem.numbers)
    params = {"seed": problem.seed(), "progress": problem.progress, **params}
    x = problem.numbers.encode(problem.augmented(samples))
    tree = anndt(scores, x, params, sampler=_RowSampler(problem), **parts)
    tree.root = problem.numbers.translate(tree.root)
    return tree
