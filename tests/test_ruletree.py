"""Every method of RuleTree, on trees and on graphs that share nodes."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import OWN_CASES, all_rows, case_file

import pyrulex
from pyrulex import InputError, LimitError
from pyrulex.tree import build_from_rules
from pyrulex.tree.rule import AxisRule, Leaf, LinearRule, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.rutils import rC50_to_ruletree, train_C5_0
from pyrulex.tree.utils import pybliquedt_to_ruletree, sklearndt_to_ruletree, train_OC1

IRIS, SPECIES = load_iris(return_X_y=True)
GRID = np.random.default_rng(0).integers(0, 6, (400, 3)).astype(float)


class Ring(Rule):
    def __init__(self, radius, *args):
        super().__init__(*args)
        self.radius = radius

    def eval_rule(self, x):
        return np.linalg.norm(x) > self.radius

    def to_string(self):
        return f"|x| > {self.radius}"

    def copy(self):
        return Ring(self.radius)


def tree_of(root, classes=3, width=3):
    tree = RuleTree(classes, width)
    tree.root = root
    return tree


def small():
    inner = AxisRule(1, 2, trueBranch=Leaf({1}), falseBranch=Leaf(classSet={2}, description="low"))
    return tree_of(AxisRule(0, 3, Leaf({0}), inner))


def random_graph(seed):
    random = np.random.default_rng(seed)
    nodes = [Leaf({k % 3}) for k in range(5)]
    for _ in range(14):
        branches = [nodes[-1], nodes[random.integers(len(nodes))]][:: random.choice([-1, 1])]
        kind = random.integers(8)
        if kind == 0:
            nodes.append(LinearRule(random.integers(-2, 3, 3), 1, *branches))
        elif kind == 1:
            nodes.append(Ring(5, *branches))
        else:
            nodes.append(AxisRule(random.integers(3), random.integers(5), *branches))
    return tree_of(nodes[-1])


def follow(node, row):
    path = [node]
    while not isinstance(node, Leaf):
        path.append(node := node.true_branch if node.eval_rule(row) else node.false_branch)
    return path


def all_paths(node):
    if isinstance(node, Leaf):
        return [[node]]
    return [[node, *rest] for b in (node.true_branch, node.false_branch) for rest in all_paths(b)]


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_against_walking_every_path(seed):
    tree = random_graph(seed)
    walks = [follow(tree.root, row) for row in GRID]
    wanted = [min(walk[-1].class_set) for walk in walks]
    assert tree.eval_all(GRID).tolist() == wanted
    assert [tree.eval_one(row) for row in GRID[:20]] == [{k} for k in wanted[:20]]
    paths = all_paths(tree.root)
    assert tree.get_all_expanded_rules() == paths

    def used(node):
        return (
            {node.i} if isinstance(node, AxisRule) else set(np.flatnonzero(getattr(node, "a", [])))
        )

    features = [set().union(*map(used, path)) for path in paths]
    assert tree.get_stats() == (
        len(paths),
        len({node for path in paths for node in path}),
        len(set().union(*features)),
        sum(len(path) - 1 for path in paths),
        sum(map(len, features)),
    )
    for node, rows in tree.get_rule_index_dict(GRID).items():
        assert rows.tolist() == [i for i, walk in enumerate(walks) if node in walk]
    covered = np.array([rule.covers(GRID) * (1 + rule.label) for rule in tree.rules()])
    assert ((covered > 0).sum(axis=0) == 1).all()
    assert (covered.sum(axis=0) - 1).tolist() == wanted

    prunings = [
        RuleTree.delete_interval_redundancy,
        RuleTree.delete_class_redundancy,
        lambda t: t.fill_hits(GRID, wanted, remove_redundat=True),
        lambda t: t.remove_unvisited(n for n, r in t.get_rule_index_dict(GRID).items() if len(r)),
    ]
    for prune in prunings:
        twin = tree.copy()
        assert not set(twin.get_all_nodes()) & set(tree.get_all_nodes())
        prune(twin)
        assert twin.eval_all(GRID).tolist() == wanted
        assert twin.get_stats()[1] <= tree.get_stats()[1]
        assert twin.check_none_inside_tree()


def test_deep_shared_graphs_need_no_recursion(tmp_path):
    node = Leaf({1})
    for k in range(5000):
        node = AxisRule(k % 3, k % 7, node, node if k else Leaf({0}))
    tree = tree_of(node)
    assert tree.copy().get_stats()[:2] == (2**5000, 5002)
    tree.fill_class_sets()
    tree.fill_hits(GRID, np.zeros(400))
    tree.save(tmp_path / "deep.json")
    assert np.array_equal(RuleTree.load(tmp_path / "deep.json").eval_all(GRID), GRID[:, 0] > 0)
    assert len(tree.to_string().splitlines()) == 5002
    assert len(list(tree.rules(limit=3))) == 3
    assert tree.graph_max_indegree() == 2
    with pytest.raises(LimitError, match="paths"):
        tree.get_all_expanded_rules()
    tree.delete_class_redundacy()
    assert tree.get_stats()[1] == 3


def test_a_cycle_is_refused():
    tree = small()
    tree.root.false_branch.true_branch = tree.root
    with pytest.raises(InputError, match="cycle"):
        tree.eval_all(GRID)


def test_getters_and_checks(capsys):
    tree = small()
    root, inner = tree.root, tree.root.false_branch
    assert tree.get_all_nodes()[0] is root
    assert tree.get_predecessor_dict()[inner] == [root]
    assert tree.get_thresholds() == [[3], [2], []]
    assert tree.graph_max_indegree(return_all=True)[1][inner] == 1
    assert "class [2] low" in tree.to_string()
    tree.print_expanded_rules()
    assert "if x0 <= 3 and x1 > 2 then 1\n" in capsys.readouterr().out
    tree.fill_class_sets()
    assert (root.class_set, inner.class_set) == ({0, 1, 2}, {1, 2})
    assert tree.check_one_evaluation()
    inner.true_branch = None
    assert not tree.check_none_inside_tree()
    assert not tree.check_one_evaluation()
    assert tree.eval_one([0, 5, 0]) == {1, 2}


def test_graph_operations():
    tree = small()
    tree.replace_leaf_with_set({1}, AxisRule(2, 0, Leaf({1}), Leaf({0})))
    assert tree.eval_all([[0, 5, 0], [0, 5, 1]]).tolist() == [0, 1]
    nodes, prevs, inner = tree.get_all_nodes(), tree.get_predecessor_dict(), tree.root.false_branch
    tree.delete_node(inner, True, nodes, prevs)
    assert tree.eval_all([[0, 0, 1]], nodes, prevs).tolist() == [1]
    assert prevs[tree.root.false_branch] == [tree.root]
    tree.replace_rule(tree.root.false_branch, Leaf({2}), pred_entries=[tree.root])
    assert tree.get_stats()[:2] == (2, 3)
    tree.replace_rule(tree.root, Leaf({1}))
    assert [str(rule) for rule in tree.rules()] == ["if true then 1"]


def test_forced_tests_go():
    tree = tree_of(AxisRule(0, 5, AxisRule(0, 3, Leaf({0}), Leaf({1})), Leaf({2})))
    assert [str(rule) for rule in tree.rules()] == ["if x0 > 5 then 0", "if x0 <= 5 then 2"]
    tree.delete_interval_redundancy()
    assert tree.get_thresholds()[0] == [5]


@pytest.mark.parametrize(
    ("options", "rules"), [({}, 3), ({"min_rule_samples": 2}, 2), ({"min_split_fraction": 0.3}, 2)]
)
def test_pruning_by_hits(options, rules):
    tree = small()
    with pytest.raises(InputError, match="fill_hits"):
        tree.remove_unused_edges()
    tree.fill_hits([[4, 0, 0]] * 4 + [[0, 3, 0]] * 3 + [[0, 0, 0]], [0] * 4 + [1] * 3 + [2])
    assert (tree.root.class_hits.tolist(), tree.root.num_true) == ([4, 3, 1], 4)
    tree.prune_using_hits(**options)
    assert tree.get_stats()[0] == rules


def test_half_in_ruletree():
    scores = [[0.1, 0.6, 0.9], [0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]
    assert RuleTree.half_in_ruletree(3).eval_all(scores).tolist() == [1, 0, 2]


def test_linear_rule_agrees_with_itself():
    rule = LinearRule([1, -1, 0], 0)
    assert rule.eval_all(GRID).tolist() == [rule.eval_rule(row) for row in GRID]
    assert np.array_equal(rule.eval_all(GRID), GRID[:, 0] > GRID[:, 1])
    assert rule.to_string() == "x0 - x1 > 0"


def test_view_graph(tmp_path):
    assert "x0 > 3" in small().view_graph().source
    small().view_graph(tmp_path / "tree")
    assert (tmp_path / "tree.pdf").read_bytes().startswith(b"%PDF")


def test_custom_rules_cannot_be_saved_or_translated(tmp_path):
    tree = tree_of(Ring(2, Leaf({0}), Leaf({1})))
    assert str(tree.explain([0, 0, 0])) == "if not (|x| > 2) then 1"
    for attempt in (lambda: tree.save(tmp_path / "t.json"), lambda: tree.export("sql")):
        with pytest.raises(InputError, match="custom rule"):
            attempt()


def test_a_pickle_of_ruleex():
    tree = RuleTree.load(case_file("ruleex/iris.pic"))
    assert np.bincount(tree.eval_all(IRIS)).tolist() == [50, 48, 52]
    assert (tree.eval_all(IRIS) == SPECIES).sum() == 146
    assert tree.get_stats() == (4, 7, 2, 9, 6)


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "trap.pic").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="mkdir"):
        RuleTree.load(tmp_path / "trap.pic")
    assert not (tmp_path / "made").exists()


def test_build_from_rules():
    rules = [AxisRule(i, b) for i in range(3) for b in range(5)] + [Ring(5)]
    labels = np.where(np.linalg.norm(GRID, axis=1) > 5, "far", np.where(GRID[:, 0] > 2, "a", "b"))
    tree = build_from_rules(rules, GRID, labels)
    assert np.array_equal(tree.predict(GRID), labels)
    assert tree.get_stats()[0] == 3
    assert build_from_rules(rules, GRID, labels, max_depth=1).get_stats()[0] == 2
    assert all(rule.true_branch is None for rule in rules)


def test_scikit_learn_trees_convert_exactly():
    table = pd.DataFrame(IRIS, columns=list("abcd"))
    fitted = DecisionTreeClassifier(max_depth=4, random_state=0).fit(table, SPECIES * 3 + 2)
    tree = sklearndt_to_ruletree(fitted)
    cuts = np.array([b for cuts in tree.get_thresholds() for b in cuts])
    edges = np.r_[cuts, np.nextafter(cuts, 9), np.nextafter(cuts, 0), fitted.tree_.threshold]
    rows = pd.DataFrame(np.random.default_rng(0).choice(edges, (250_000, 4)), columns=table.columns)
    for some in (rows, rows[:2000]):  # the compiled loop, and NumPy's
        assert np.array_equal(tree.predict(some), fitted.predict(some))
    assert not tree.check_one_evaluation()
    assert sklearndt_to_ruletree(fitted, one_class_on_leafs=True).check_one_evaluation()
    assert sklearndt_to_ruletree(fitted, False, 0.2, 5).get_stats()[0] < tree.get_stats()[0]
    regressor = DecisionTreeRegressor(max_depth=3).fit(IRIS, IRIS[:, 0])
    assert np.array_equal(sklearndt_to_ruletree(regressor).predict(IRIS), regressor.predict(IRIS))


def test_pyblique():
    entry = {
        "split": [1, 1, 0, -4],
        "high": 1,
        "low": {"split": [0, 0, 1, -2], "high": 2, "low": 3},
    }
    wanted = np.where(GRID[:, 0] + GRID[:, 1] > 4, 0, np.where(GRID[:, 2] > 2, 1, 2))
    assert np.array_equal(pybliquedt_to_ruletree(entry, 3).eval_all(GRID), wanted)


def test_oc1_finds_an_oblique_boundary():
    x = np.random.default_rng(0).normal(size=(600, 3)) * [1, 100, 1]
    y = (x @ [1, 0.01, -1] > 0.3).astype(int)
    tree = train_OC1(x[:300], y[:300])
    assert isinstance(tree.root, LinearRule)
    assert tree.get_stats()[0] <= 6
    assert (tree.eval_all(x[300:]) == y[300:]).mean() > 0.95


def test_c50():
    c50py = pytest.importorskip("c50py")
    theirs = c50py.C5Classifier(infer_categorical=False).fit(IRIS, SPECIES)
    assert np.array_equal(train_C5_0(IRIS, SPECIES).eval_all(IRIS), theirs.predict(IRIS))


R_TEXT = """id="See5/C5.0 2.07 GPL Edition"
entries="1"
type="2" class="a" freq="50,50,50" att="length" forks="3" cut="1.9"
type="0" class="a"
type="0" class="a" freq="50,0,0"
type="2" class="b" freq="0,50,50" att="width" forks="3" cut="1.7"
type="0" class="b"
type="0" class="b" freq="0,49,5"
type="0" class="c" freq="0,1,45"
"""


def test_the_text_of_r_c50():
    tree = rC50_to_ruletree(R_TEXT, list("abc"), ["p", "q", "length", "width"])
    wanted = np.where(IRIS[:, 2] <= 1.9, "a", np.where(IRIS[:, 3] <= 1.7, "b", "c"))
    assert np.array_equal(tree.predict(IRIS), wanted)
    with pytest.raises(InputError, match="ends before"):
        rC50_to_ruletree(R_TEXT[:-33], list("abc"), ["length", "width"])
    with pytest.raises(InputError, match=r"line 6.*width"):
        rC50_to_ruletree(R_TEXT, list("abc"), ["length"])


def test_a_diagram_becomes_a_tree_and_compares_with_one():
    diagram = pyrulex.extract_bdd(OWN_CASES / "votes.json", "at_most(9, inputs)")
    tree, rows = diagram.to_ruletree(), all_rows(16)
    valid = rows[rows.sum(axis=1) <= 9]
    assert tree.exact
    assert np.array_equal(tree.predict(valid), diagram.predict(valid))
    with pytest.raises(InputError, match="violates"):
        tree.predict(rows)
    assert diagram.compare(tree).count == 0
    tree.root = tree.root.true_branch
    assert not tree.exact
    assert diagram.compare(tree).count == (tree.predict(valid) != diagram.predict(valid)).sum() > 0
    table = pd.DataFrame(valid * 2 - 1, columns=diagram.inputs)
    cart = DecisionTreeClassifier(max_depth=3).fit(table, diagram.predict(valid))
    differing = (cart.predict(table) != diagram.predict(valid)).sum()
    assert diagram.compare(sklearndt_to_ruletree(cart)).count == differing
