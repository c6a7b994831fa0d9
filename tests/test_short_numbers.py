"""Short numbers lie where they must."""

import numpy as np

from pyrulex.data import numbers


def test_cut_points_separate_consecutive_values():
    values = np.sort(np.random.default_rng(0).normal(size=200) * 1e3)
    cuts = numbers.cut_points(values[::-1])
    assert ((values[:-1] <= cuts) & (cuts < values[1:])).all()
    assert numbers.cut_points(np.array([1, 2, 2, 9]), whole=True).tolist() == [1, 6]
    assert numbers.cut_points(np.array([80_000, 90_000]), time="datetime").tolist() == [86_400]
    assert len(numbers.cut_points(np.array([3.0]), whole=True)) == 0


def test_roundings_go_the_right_way():
    assert numbers.shorter_neighbours(3.14) == (3, 4, 3.1, 3.2)
    assert [numbers.next_decimal(0.3, 1, direction) for direction in (-1, 1)] == [0.2, 0.4]
    assert numbers.round_outward(0.3, 17.23) == (0, 18)
    assert numbers.short_member(17.5, np.inf, whole=True) == 20
    assert [numbers.magnitude(x) for x in (345, -0.03, 0)] == [2, -2, 0]
