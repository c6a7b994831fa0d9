"""Questions to diagrams that are too wide for a truth table, against enumeration."""

from dataclasses import replace
from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import assert_prime

from pyrulex import extract
from pyrulex.constraints import within

FLAGS = [f"x{i}" for i in range(26)]
COLOURS = ["blue", "green", "red", "white"]


@pytest.fixture(scope="module", params=range(3))
def ball(request):
    """Flags within two flips, a colour and a size. The last has outputs that are no classes."""
    random = np.random.default_rng(request.param)
    centre = random.random(len(FLAGS)) < 0.5
    flips = [set(c) for count in range(3) for c in combinations(range(len(FLAGS)), count)]
    images = [centre ^ [i in flipped for i in range(len(FLAGS))] for flipped in flips]
    rows = [
        (*image[:9], colour, *image[9:], size)
        for image, colour, size in product(images, COLOURS, [1, 2, 3])
    ]
    space = pd.DataFrame(rows, columns=[*FLAGS[:9], "colour", *FLAGS[9:], "size"])
    first, second = random.normal(size=(len(FLAGS) + 5, 6)), random.normal(size=(6, 3))

    def scores(table):
        colours = table.colour.to_numpy()[:, None] == np.array(COLOURS, object)
        numbers = np.column_stack([table[FLAGS] != centre, colours, table["size"] - 2])
        return np.tanh(numbers @ first) @ second

    def model(table):
        return scores(table) > 0 if request.param == 2 else scores(table).argmax(axis=1)

    constraint = within(2, dict(zip(FLAGS, centre.tolist(), strict=True)))
    output = "independent" if request.param == 2 else None
    diagram = extract(model, space, "exact", constraint=constraint, output=output)
    y = np.unique(model(space).reshape(len(space), -1), axis=0, return_inverse=True)[1].ravel()
    return SimpleNamespace(d=diagram, space=space, y=y, sample=random.choice(len(space), 3))


def swayed(ball, name):
    rest = [other for other in ball.space if other != name]
    return ball.space.assign(y=ball.y).groupby(rest).y.transform("nunique") > 1


def test_influence(ball):
    assert ball.d.valid_count == len(ball.space)
    for name, share in ball.d.influence().items():
        assert share == pytest.approx(swayed(ball, name).mean(), rel=1e-12)


@pytest.mark.parametrize("name", ["x4", "colour"])
def test_the_rows_that_one_feature_sways(ball, name):
    assert (ball.d.independent(name).rows == swayed(ball, name)).all()


def test_reasons_are_minimal(ball):
    for i in ball.sample:
        reason = ball.d.explain(ball.space.iloc[[i]])
        assert reason.covers(ball.space)[i]
        assert_prime(reason, ball.space, ball.y == ball.y[i])


@pytest.mark.parametrize("fixed", [[], ["colour", "size", *FLAGS[::2]], ["colour", "size", *FLAGS]])
def test_each_counterfactual_is_the_nearest_that_is_left(ball, fixed):
    for i in ball.sample:
        changed = ball.space != ball.space.iloc[i]
        allowed = (ball.y != ball.y[i]) & ~changed[fixed].any(axis=1)
        found = ball.d.counterfactuals(ball.space.iloc[[i]], 5, fixed)
        for one in found:
            (index,) = np.flatnonzero((ball.space == pd.Series(one)).all(axis=1))
            assert allowed[index]
            assert (
                len(one.changes) == changed.iloc[index].sum() == changed[allowed].sum(axis=1).min()
            )
            allowed &= ~changed[list(one.changes)].all(axis=1)
        assert len(found) == 5 or not allowed.any()


def _by_category(seed, order):
    """A random table over a category of 150 values and two small ones, and its diagram."""
    space = pd.DataFrame(product([f"v{i}" for i in range(150)], "xyz", "pq"), columns=list("abc"))
    y = np.random.default_rng(seed).integers(0, 2, len(space))
    labels = pd.Series(y, pd.MultiIndex.from_frame(space))

    def model(table):
        return labels[pd.MultiIndex.from_frame(table[list("abc")])].to_numpy()

    return extract(model, space, "exact", order=list(order)), y


@pytest.mark.parametrize("orders", [("abc", "abc"), ("abc", "cba"), ("bac", "abc"), ("cba", "bac")])
def test_compare_over_a_large_category(orders):
    (ours, y), (theirs, other) = (_by_category(seed, order) for seed, order in enumerate(orders))
    comparison = ours.compare(theirs)
    assert (comparison.count, comparison.total) == ((y != other).sum(), len(y))


def test_verify_over_a_large_category():
    diagram, _ = _by_category(0, "bac")
    assert str(diagram.verify()) == "pyeda agrees on all 900 inputs."

    def nearly(codes):
        return diagram.truth(codes) ^ (codes == [149, 2, 1]).all(axis=1)[:, None]

    assert not replace(diagram, truth=nearly).verify()
