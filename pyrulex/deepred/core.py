"""DeepRED: explain the outputs by the last hidden layer, and each layer by the one below it.

1. Make a tree that gives the class from the output layer.
2. Replace each of its tests by a small tree that imitates it on the layer below (`_substitute`).
3. Prune the result on the samples, and merge equal sub-trees.
4. Repeat from step 2 until the tests are on the inputs.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex._util.parallel import spread
from pyrulex._util.progress import reporter
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.methods.surrogate.problem import Problem
from pyrulex.tree import AxisRule, Leaf, Rule, RuleTree
from pyrulex.tree.build import numeric_rows
from pyrulex.tree.cart import Cart
from pyrulex.tree.ruleex.spelling import with_defaults
from pyrulex.tree.splits import class_indices
from pyrulex.tree.traversal import bottom_up, rewrite, route
from pyrulex.tree.unfolding import share_equal_parts, unfold

DEFAULTS = {
    "initial_dt_train_params": {},
    "dt_train_params": {},
    "build_first": True,
    "min_gain": 0.0005,
    "verbose": 0,
    "name": "deepred",
    "seed": 0,
    "n_jobs": 1,
    "progress": None,
}


def deepred(layers_activations: Sequence[Any], params: Mapping[str, Any] | None = None) -> RuleTree:
    """Extract a decision graph from each layer's activations: inputs first, outputs last.

    `params`:

    - initial_dt_train_params, dt_train_params: for scikit-learn's trees; by default depths 5 and 3
    - build_first: learn the first tree on the outputs, rather than cut each at 0.5
    - min_gain: the share of the samples that a rule must put right to stay
    - verbose: 1 prints each layer, 2 each substitution, and 3 draws each step as `name`_k.pdf
    - seed, n_jobs, progress

    After each layer, tests that the samples show to be impossible or redundant on a path are
    pruned. So there are never more rules than samples.
    """
    settings = with_defaults(params, DEFAULTS)
    layers, schema = _layers(layers_activations)
    outputs = layers[-1]
    labels, classes = class_indices(outputs), max(2, outputs.shape[1])
    if settings["build_first"]:
        depth = {"max_depth": 5, **settings["initial_dt_train_params"]}
        root = Cart(outputs, settings["seed"]).fit(np.arange(len(labels)), labels, **depth)
    elif outputs.shape[1] == 1:
        root = AxisRule(0, 0.5, Leaf({1}), Leaf({0}))
    else:
        root = RuleTree.half_in_ruletree(classes).root or Leaf()
    steps = []
    for k in reversed(range(len(layers) - 1)):
        root = _substitute(root, layers[k + 1], layers[k], labels, settings)
        root = unfold(root, layers[k], labels, settings["min_gain"] * len(labels))
        root = share_equal_parts(root) or root
        layer_schema = Schema.numeric(layers[k].shape[1]) if k else schema
        tree = RuleTree.of(root, layer_schema, range(classes))
        fidelity = float((tree.eval_all(layers[k]) == labels).mean())
        steps.append({"layer": k, "nodes": len(bottom_up(root)), "fidelity": fidelity})
        if settings["verbose"] >= 1:
            print(f"layer {k}: {steps[-1]['nodes']} nodes, fidelity {fidelity:.4f}")
        if settings["verbose"] >= 3:
            tree.view_graph(f"{settings['name']}_{k}")
    tree.fill_hits(layers[0], labels)
    tree.info = {"training_fidelity": fidelity, "layers": steps}
    return tree


def _layers(activations: Sequence[Any]) -> tuple[list[Array], Schema]:
    """Check the activations and flatten each layer, dropping one that repeats the layer before."""
    if len(activations) < 2:
        raise InputError("deepred needs the activations of the inputs and of at least one layer")
    first, schema = numeric_rows(activations[0])
    layers = [first]
    for k, layer in enumerate(activations[1:], 1):
        if len(layer) != len(first):
            raise InputError(
                f"layer {k} has {len(layer)} samples, but the inputs have {len(first)}"
            )
        values = numeric_rows(np.reshape(layer, (len(first), -1)))[0]
        if k == len(activations) - 1 or not np.array_equal(values, layers[-1]):
            layers.append(values)
    return layers, schema


def _substitute(
    root: Rule, upper: Array, lower: Array, labels: Array, settings: dict[str, Any]
) -> Rule:
    """Rewrite a tree that tests one layer's activations so that it tests the layer below.

    `upper` and `lower` are the samples' activations in the two layers, and `labels` their classes.
    Each test is replaced by a small tree fitted to imitate it, except that a sample which only one
    branch classifies correctly should go to that branch, and weighs ten times as much.
    """
    cart, params = Cart(lower, settings["seed"]), {"max_depth": 3, **settings["dt_train_params"]}
    # For each node, a mask of the samples that would get their label if they started there.
    right: dict[Rule | None, Array] = {}
    for node in bottom_up(root):
        if isinstance(node, Leaf):
            right[node] = labels == min(node.class_set)
        else:
            high, low = right[node.true_branch], right[node.false_branch]
            right[node] = np.where(node.eval_all(upper), high, low)

    def imitate(visit: tuple[Rule, Array, Array]) -> tuple[Rule, Array, Rule]:
        """Fit a tree on the lower layer that imitates one test of the upper layer.

        `visit` is (the test's node, the rows that reach it, a mask of those that pass). Returns
        (the node, the rows, the fitted tree).
        """
        node, rows, passing = visit
        if_true = right[node.true_branch][rows]
        matters = if_true != right[node.false_branch][rows]
        wanted, weights = np.where(matters, if_true, passing), np.where(matters, 1, 0.1)
        return node, rows, cart.fit(rows, wanted.astype(int), weights, **params)

    visits = route(root, upper)
    tests = (visit for visit in visits if len(visit[1]) and not isinstance(visit[0], Leaf))
    imitations: dict[Rule, Rule] = {}
    with reporter(settings["progress"]) as report:
        for node, rows, imitation in spread(imitate, tests, settings["n_jobs"], threads=True):
            check_time()
            imitations[node] = imitation
            if settings["verbose"] >= 2:
                size = len(bottom_up(imitations[node]))
                print(f"  {node.to_string()}: {len(rows)} samples, replaced by {size} nodes")
            if report:
                report("tests replaced in this layer", len(imitations))

    def replaced(node: Rule) -> Rule | None:
        """Return the sub-tree on the lower layer that replaces a `node` of the upper layer's tree.

        It is the tree fitted to imitate the node's test, with the node's two branches in place of
        its leaves. A leaf, or a test that no sample reaches, becomes a leaf.
        """
        if node not in imitations:
            return Leaf(node.class_set)
        branches = node.false_branch, node.true_branch
        return rewrite(
            imitations[node], lambda n: branches[min(n.class_set)] if isinstance(n, Leaf) else n
        )

    return rewrite(root, replaced) or root


def solve(problem: Problem, samples: int = 10_000, **params: Any) -> RuleTree:
    """Extract a rule tree from the problem's network by the DeepRED method.

    Synthetic rows are added until there are `samples` rows. `params` are those of `deepred`.
    """
    problem.need_classes("deepred")
    problem.model.need_network("deepred")
    codes = problem.augmented(int(samples * problem.effort))
    layers = problem.layer_activations("deepred", codes)
    defaults = {"seed": problem.seed(), "progress": problem.progress, "n_jobs": problem.n_jobs}
    tree = deepred([*layers, problem.model.active(codes).astype(float)], defaults | params)
    tree.root = problem.numbers.translate(tree.root)
    return tree
