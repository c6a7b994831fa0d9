"""Growing the ANN-DT tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyrulex._util.options import choice
from pyrulex._util.progress import reporter
from pyrulex.anndt.measures import EntropyMeasure, FidelityGain, MeasureOptimized
from pyrulex.anndt.sampling import NormalSampler, Sampler
from pyrulex.data.schema import Array
from pyrulex.errors import InputError
from pyrulex.surrogate.problem import Problem
from pyrulex.tree import AxisRule, Leaf, Rule, RuleTree
from pyrulex.tree.build import attribute_ranges, numeric_rows
from pyrulex.tree.ruleex.spelling import any_spelling, with_defaults
from pyrulex.tree.splits import best_threshold, class_indices, entropy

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
    """A tree of axis splits that mimics `model_fun`, which gives a score for each class.

    `init_restrictions` has a [least, most] for each attribute, by default the range of x. `params`:

    - max_depth; min_train, the fewest training samples to split; min_split_fraction, the smallest
      share of a branch
    - min_samples: a node with fewer gets new ones from the sampler
    - attribute_selection: None tries every attribute; "absolute_variation" and "misclassification"
      choose one first. Where no split rises above noise, absolute variation chooses in any case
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
    grower = _Grower(
        model_fun, (MeasureClass or EntropyMeasure)(), stat_test, sampler, random, settings
    )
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


@dataclass
class _Grower:
    model_fun: Callable[[Array], Any]
    measure: MeasureOptimized
    stat_test: Callable[[Array, Array, float], bool] | None
    sampler: Sampler
    random: np.random.Generator
    settings: dict[str, Any]
    generated: int = 0
    stops: dict[str, int] = field(default_factory=dict)

    def ask(self, x: Array) -> Array:
        outputs = np.asarray(self.model_fun(x), float)
        if outputs.shape[:1] != (len(x),) or np.isnan(outputs).any():
            raise InputError("model_fun must give a row of scores, without NaN, for each sample")
        return outputs.reshape(len(x), -1)

    def grow(self, x: Array, outputs: Array, bounds: Array) -> Rule | None:
        top = Rule()
        stack = [(top, "true_branch", x, outputs, np.ones(len(x), bool), bounds, 0)]
        with reporter(self.settings["progress"]) as report:
            while stack:
                parent, branch, x, outputs, given, bounds, depth = stack.pop()
                x, outputs, given = self.topped_up(x, outputs, given, bounds)
                hits = np.bincount(class_indices(outputs), minlength=max(2, outputs.shape[1]))
                found = self.split(x, outputs, int(given.sum()), hits, depth)
                node = Leaf({int(hits.argmax())}) if isinstance(found, str) else found
                node.class_hits = hits
                setattr(parent, branch, node)
                if self.settings["verbose"]:
                    print(f"{'  ' * depth}{node.to_string()} ({len(x)} samples)")
                if isinstance(found, str):
                    self.stops[found] = self.stops.get(found, 0) + 1
                    if report:
                        report("leaves", sum(self.stops.values()))
                    continue
                high, above, below = found.eval_all(x), bounds.copy(), bounds.copy()
                found.num_true, found.num_false = int(high.sum()), int((~high).sum())
                above[found.i, 0], below[found.i, 1] = np.nextafter(found.b, np.inf), found.b
                for name, side, own in ("false_branch", ~high, below), ("true_branch", high, above):
                    stack.append((found, name, x[side], outputs[side], given[side], own, depth + 1))
        return top.true_branch

    def topped_up(
        self, x: Array, outputs: Array, given: Array, bounds: Array
    ) -> tuple[Array, Array, Array]:
        if (missing := self.settings["min_samples"] - len(x)) <= 0:
            return x, outputs, given
        new = np.asarray(self.sampler.generate_x(x[given], missing, bounds), float).reshape(
            -1, x.shape[1]
        )
        new = new[((new >= bounds[:, 0]) & (new <= bounds[:, 1])).all(axis=1)]
        if not len(new):
            return x, outputs, given
        self.generated += len(new)
        return (
            np.vstack([x, new]),
            np.vstack([outputs, self.ask(new)]),
            np.r_[given, np.zeros(len(new), bool)],
        )

    def split(
        self, x: Array, outputs: Array, given: int, hits: Array, depth: int
    ) -> AxisRule | str:
        """The node's test, or the reason to stop."""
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
                merits = [
                    errors.find_split(x[:, i], errors.targets(outputs))[1] for i in attributes
                ]
            attributes = [attributes[np.argmax(merits)]]
        targets = self.measure.targets(outputs)
        cuts = [(i, *self.measure.find_split(x[:, i], targets)) for i in attributes]
        i, threshold, gain = max(cuts, key=lambda cut: cut[2], default=(0, np.nan, 0))
        if gain > 0 and _is_noise(x, outputs, x[:, i] > threshold, hits):
            _, threshold, i = max((*self.variation(x, outputs, i), i) for i in attributes)
        high = x[:, i] > threshold
        if gain <= 0 or high.all() or not high.any():
            return "no gain"
        if min(high.mean(), 1 - high.mean()) < settings["min_split_fraction"]:
            return "min_split_fraction"
        if self.stat_test and depth >= settings["force_depth"]:
            significant = self.stat_test(
                outputs[high], outputs[~high], settings["significance_level"]
            )
            if not significant:
                return "stat_test"
        return AxisRule(i, threshold)

    def variation(self, x: Array, outputs: Array, i: int) -> tuple[float, float]:
        """The output's mean absolute variation when attribute i alone takes another sample's value,
        and the threshold that best parts the moves that change it from those that do not."""
        first, second = self.random.integers(len(x), size=(2, 400))
        moved = x[first]
        moved[:, i] = x[second, i]
        change = abs(self.ask(moved) - outputs[first]).sum(axis=1)
        ends = np.sort([x[first, i], x[second, i]], axis=0).ravel()
        excess = np.r_[change - change.mean(), change.mean() - change][:, None]
        # Summed up to a threshold, the excesses leave those of the moves that cross it.
        threshold, _ = best_threshold(ends, excess, lambda sums, _: -abs(sums[..., 0]))
        return float(change.mean()), threshold


def _is_noise(x: Array, outputs: Array, high: Array, hits: Array) -> bool:
    """Whether a large, mixed node's split tells less than it takes to name it, as on an XOR."""
    if len(x) < 200 or hits.max() > 0.75 * len(x):
        return False
    above = np.bincount(class_indices(outputs[high]), minlength=len(hits))
    whole, *sides = (entropy(part, part.sum()) for part in (hits, above, hits - above))
    return bool(whole - sum(sides) < np.log2(x.size))


class _RowSampler(NormalSampler):
    """Samples along the differences between a node's rows, which keeps them close to the data."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.numbers(problem.codes))
        self.problem = problem

    def generate_x(self, train_x: Array, number: int, restrictions: Array) -> Array:
        if not len(train_x):
            return train_x
        problem, rows = self.problem, train_x[self.random.integers(len(train_x), size=(3, number))]
        moved = rows[0] + self.random.normal(0, 0.5, (number, 1)) * (rows[1] - rows[2])
        codes = problem.neighbourhood.snap(problem.nearest_codes(np.clip(moved, *restrictions.T)))
        return problem.numbers(codes[problem.neighbourhood.is_valid(codes)])


def solve(problem: Problem, samples: int = 4000, **params: Any) -> RuleTree:
    """ANN-DT for `extract`. Other options are the `params`, `MeasureClass` and `stat_test`."""
    problem.need_classes("anndt")
    parts = {name: params.pop(name) for name in ("MeasureClass", "stat_test") if name in params}
    scores = problem.scorer()
    params = {"seed": problem.seed(), "progress": problem.progress, **params}
    tree = anndt(
        scores,
        problem.numbers(problem.augmented(samples)),
        params,
        sampler=_RowSampler(problem),
        **parts,
    )
    tree.root = problem.lift(tree.root)
    return tree
