"""ANN-DT, DeepRED and HypInv through ruleex's own interface."""

import numpy as np
import pytest
from scipy import stats

from pyrulex import InputError, Network, extract
from pyrulex.anndt import measures, stat_test
from pyrulex.anndt.core import anndt
from pyrulex.anndt.sampling import BerNormalSampler, NormalSampler, Sampler
from pyrulex.data.schema import Schema
from pyrulex.deepred.core import deepred
from pyrulex.hypinv.boundary import Boundary
from pyrulex.hypinv.core import hypinv
from pyrulex.hypinv.model import FCNetForHypinv, NetForHypinv, NetworkForHypinv
from pyrulex.models.network.gradient import input_gradient
from pyrulex.tree import AxisRule, Leaf, RuleTree
from pyrulex.tree.traversal import top_down

X, TEST = np.random.default_rng(0).uniform(-1, 1, (2, 500, 3))
WEIGHTS = [
    [np.array([[9.0, 0], [0, 9], [0, 0]]), np.array([[0, 8.0], [0, 8]])],
    [np.zeros(2), np.array([0, -12.0])],
]
AND = Network.from_layers(*WEIGHTS, ["sigmoid", "softmax"])  # about x0 > 0 and x1 > 0


def fidelity(tree, model=AND.forward, x=TEST):
    return (tree.eval_all(x) == model(x).argmax(axis=1)).mean()


@pytest.mark.parametrize(
    "name", ["GiniMeasure", "EntropyMeasure", "FidelityGain", "VarianceMeasure"]
)
@pytest.mark.parametrize("selection", [None, "absolute_variation", "misclassification"])
def test_anndt_measures_and_selection(name, selection):
    tree = anndt(AND.forward, X, {"attribute_selection": selection}, getattr(measures, name))
    assert fidelity(tree) > 0.95
    assert tree.root.i in (0, 1)


def test_measures_against_their_definitions():
    values, outputs = X[:40, 0], AND.forward(X[:40])
    labels = outputs.argmax(axis=1)

    def shares(side):
        return np.bincount(labels[side]) / side.sum()

    for measure, impurity in [
        (measures.GiniMeasure(), lambda side: 1 - (shares(side) ** 2).sum()),
        (measures.EntropyMeasure(), lambda side: stats.entropy(shares(side), base=2)),
        (measures.FidelityGain(), lambda side: 1 - shares(side).max()),
        (measures.VarianceMeasure(), lambda side: outputs[side, 1].var()),
    ]:
        splits = [(values > cut, values <= cut) for cut in np.sort(values)[:-1]]
        least = min(sum(side.mean() * impurity(side) for side in split) for split in splits)
        gain = measure.find_split(values, measure.targets(outputs))[1]
        assert gain == pytest.approx(impurity(values < 9) - least, abs=1e-6)
    with pytest.raises(InputError, match="two classes"):
        anndt(lambda x: x, X, MeasureClass=measures.VarianceMeasure)


def test_anndt_sees_through_an_xor():
    def xor(x):
        return np.eye(2)[((x[:, 1] > 0.1) ^ (x[:, 2] > -0.1)).astype(int)]

    assert fidelity(anndt(xor, X), xor) > 0.95


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"max_depth": 1}, "max_depth"),
        ({"min_train": 400}, "min_train"),
        ({"min_split_fraction": 0.3}, "min_split_fraction"),
    ],
)
def test_anndt_stopping_rules(params, reason):
    tree = anndt(AND.forward, X, params)
    assert reason in tree.info["stops"]
    assert tree.get_stats()[0] < anndt(AND.forward, X).get_stats()[0]


@pytest.mark.parametrize("name", ["test_t", "test_welch", "test_F", "test_chi2"])
def test_statistical_tests(name):
    test, (a, b) = getattr(stat_test, name), np.random.default_rng(1).uniform(size=(2, 80))
    assert test(a, b / 2, 0.05)
    assert not test(a, b, 0.01)
    assert fidelity(anndt(AND.forward, X, stat_test=test)) > 0.95
    never = {"significance_level": 0, "force_depth": 2}
    assert anndt(AND.forward, X, never, stat_test=test).get_stats()[0] == 3


def test_samplers():
    sparse = np.where(X > 0, X + 1, 0)
    bounds = np.array([[0, 1.5], [0.1, 9], [-9, 9]])
    normal = NormalSampler(X).generate_x(X, 4000, bounds)
    assert ((normal >= bounds[:, 0]) & (normal <= bounds[:, 1])).all()
    assert normal[:, 2].std() == pytest.approx(X[:, 2].std(), rel=0.1)
    mixed = BerNormalSampler(sparse, always_positive=True).generate_x(sparse, 4000, bounds)
    assert (mixed == 0).mean(axis=0) == pytest.approx([0.5, 0, 0.5], abs=0.06)
    assert mixed.min() == 0


def test_own_sampler_measure_and_restrictions():
    class Wide(Sampler):
        def get_default_params(self, x):
            return x.shape[1]

        def generate_x(self, train_x, number, restrictions):
            return self.random.uniform(-2, 2, (number, self.params))

    class AtZero(measures.MeasureOptimized):
        def find_split(self, values, targets):
            return 0.0, abs((values > 0) @ (targets[:, 1] - targets[:, 1].mean()))

    asked = []

    def model(x):
        asked.append(x)
        return AND.forward(x)

    params = {"min_samples": 2000}
    tree = anndt(model, X, params, AtZero, sampler=Wide(X), init_restriction=[[-1.5, 1.5]] * 3)
    assert tree.get_thresholds()[:2] == [[0], [0]]
    assert 1 < abs(np.vstack(asked)).max() <= 1.5
    assert tree.info["generated_samples"] > 0


def layers(x):
    signals = AND.signals(x)
    return [x, signals[:, 3:5], signals[:, 5:]]


@pytest.mark.parametrize("build_first", [True, False])
def test_deepred(build_first):
    tree = deepred(layers(X), {"build_first": build_first})
    assert fidelity(tree) > 0.96
    assert [step["layer"] for step in tree.info["layers"]] == [1, 0]
    stumps = {"max_depth": 1}
    params = {"dt_train_params": stumps, "initial_dt_train_params": stumps}
    assert deepred(layers(X), params).get_stats()[0] <= 2


def test_deepred_cannot_explode():
    random = np.random.default_rng(0)
    tree = deepred([random.normal(size=(300, 8)) for _ in range(7)], {"min_gain": 0})
    assert tree.get_stats()[0] <= 300


def test_verbosity(capsys, tmp_path):
    runs = [
        lambda level: anndt(AND.forward, X, {"varbose": level}),
        lambda level: hypinv(AND, X, {"verbose": level}),
        lambda level: deepred(layers(X), {"varbose": level, "name": tmp_path / "step"}),
    ]
    for run in runs:
        lengths = []
        for level in range(3):
            run(level)
            lengths.append(len("".join(capsys.readouterr())))
        assert 0 == lengths[0] < lengths[1] <= lengths[2]
    assert lengths[1] < lengths[2]
    runs[2](3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["step_0.pdf", "step_1.pdf"]
    with pytest.raises(InputError, match="unknown parameter 'depth'"):
        anndt(AND.forward, X, {"depth": 3})


class Ball(NetForHypinv):
    def eval(self, x):
        return np.column_stack([np.linalg.norm(x, axis=1), np.full(len(x), 0.8)])


def test_each_search_finds_the_closest_point_of_a_sphere():
    bounds, random = np.array([[-2, 2]] * 3), np.random.default_rng(0)
    boundary = Boundary(Ball(), np.zeros(3), np.ones(3), X, bounds, random)
    start = TEST[:10]
    closest = 0.8 * start / np.linalg.norm(start, axis=1, keepdims=True)
    assert abs(boundary.by_sliding(start, 10) - closest).max() < 0.01
    assert abs(boundary.by_modified_cost(start, 1e-3, 30, 0.5) - closest).max() < 0.01
    assert abs(boundary.by_evolution(start) - closest).max() < 0.15


def test_sliding_corrects_the_inversion():
    class Ellipse(NetForHypinv):
        def eval(self, x):
            return np.column_stack([(x**2) @ [1, 6, 1], np.full(len(x), 0.5)])

    boundary = Boundary(Ellipse(), np.zeros(3), np.ones(3), X, np.array([[-2, 2]] * 3), None)
    start = np.array([[0.9, 0.5, 0]])
    angles = np.linspace(0, 7, 100_000)
    rim = np.sqrt(0.5) * np.column_stack([np.cos(angles), np.sin(angles) / 6**0.5, 0 * angles])
    closest = rim[np.linalg.norm(rim - start, axis=1).argmin()]
    inverted, slid = (abs(boundary.by_sliding(start, n) - closest).max() for n in (0, 30))
    assert slid < 0.005 < inverted


@pytest.mark.parametrize("method", ["evolutionary", "sliding", "modified_cost"])
def test_hypinv(method):
    params = {"method": method, "thresh_fidelity": 0.98, "gtrain_params": {"num_steps": 20}}
    tree = hypinv(AND, X, params | {"max_sliding_steps": 5}, [[-1, 1]] * 3)
    assert fidelity(tree) > 0.95
    assert tree.info["history"][-2] < 0.98 <= tree.info["history"][-1]


def test_hypinv_limits_and_choice_by_dimension():
    tree = hypinv(Ball(), X, {"max_rules": 4, "max_depth": 3, "use_training_points": False})
    assert tree.info["hyperplanes"] == 4
    assert max(map(len, tree.get_all_expanded_rules())) <= 4
    for width, method in (59, "evolutionary"), (60, "sliding"), (301, "modified_cost"):
        x = np.random.default_rng(0).normal(size=(100, width))
        tree = hypinv(Network.from_layers([np.ones((width, 1))], [[0]], ["sigmoid"]), x)
        assert (tree.info["method"], tree.info["training_fidelity"]) == (method, 1)


def test_gradients_agree_with_tensorflow():
    tf = pytest.importorskip("tensorflow")
    weights = np.tile([1.0, -2], (20, 1))
    theirs = FCNetForHypinv(WEIGHTS, tf.sigmoid).gradient(X[:20], weights, None)
    assert np.allclose(NetworkForHypinv(AND).gradient(X[:20], weights, None), theirs, atol=1e-6)
    step = np.array([1e-6, 0, 0])
    slope = ((AND.forward(X[:20] + step) - AND.forward(X[:20] - step)) * weights).sum(axis=1) / 2e-6
    assert np.allclose(input_gradient(AND, X[:20], weights)[:, 0], slope, atol=1e-5)


def test_a_script_in_ruleex_style(tmp_path):
    keras, tf = pytest.importorskip("keras"), pytest.importorskip("tensorflow")
    from pyrulex.deepred.model import DeepRedFCNet

    keras.utils.set_random_seed(0)
    trained = DeepRedFCNet([3, 6, 2])
    trained.fit(X, AND.forward(X).argmax(axis=1), epochs=25, verbose=0)
    assert fidelity(extract(trained, X, "deepred"), trained.eval) > 0.9
    trained.save(tmp_path / "net.keras")
    assert np.allclose(keras.saving.load_model(tmp_path / "net.keras").eval(X), trained.eval(X))
    net = DeepRedFCNet([3, 2, 2])
    net.init_eval_weights(WEIGHTS)
    assert np.allclose(net.eval(X), AND.forward(X), atol=1e-5)
    trees = [
        deepred(net.eval_layers(X), {"varbose": 0}),
        deepred([X, *net.eval_layers(X)], {}),
        anndt(
            net.eval,
            X,
            {"max_depth": 4},
            measures.GiniMeasure,
            stat_test.test_chi2,
            NormalSampler(X),
        ),
        hypinv(FCNetForHypinv(WEIGHTS, tf.sigmoid, use_modified_loss=True, mu=0.01), X, {}),
    ]
    assert trees[-1].info["method"] == "modified_cost"
    for tree in trees:
        tree.save(tmp_path / "tree.pic")
        assert fidelity(RuleTree.load(tmp_path / "tree.pic")) > 0.92


@pytest.mark.parametrize("first", [False, True])
def test_top_down_builds_the_branches_in_the_order_given(first):
    leaves = []

    def bisect(span):
        if len(span) == 1:
            leaves.append(span[0])
            return Leaf(span), {}
        halves = {False: span[: len(span) // 2], True: span[len(span) // 2 :]}
        return AxisRule(0, halves[False][-1]), {side: halves[side] for side in (first, not first)}

    tree = RuleTree.of(top_down(range(7), bisect), Schema.numeric(1), range(7))
    assert leaves == sorted(range(7), reverse=first)
    assert tree.eval_all(np.arange(7.0)[:, None]).tolist() == list(range(7))
