"""Tests of whether a split's two branches differ. ANN-DT keeps a split only if they do.

Each takes the network's outputs on the two branches and the significance level. Several output
columns are tested one by one, at the level divided by their number.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from pyrulex.data.values import Array
from pyrulex.tree.splits import class_indices, one_hot


def _differ(p_values: Callable[[Array, Array], Array], x: Any, y: Any, level: float) -> bool:
    """Check whether the samples `x` and `y` differ significantly in some column, at this `level`.

    `p_values(x, y)` gives a p-value for each column. Bonferroni's correction is applied.
    """
    x, y = (np.asarray(side, float).reshape(len(side), -1) for side in (x, y))
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # a constant branch gives NaN, which is not significant
        return bool((p_values(x, y) < level / x.shape[1]).any())


def test_t(x: Any, y: Any, level: float = 0.05) -> bool:
    """Return whether the means of `x` and `y` differ at this `level`, by Student's t-test."""
    return _differ(lambda a, b: stats.ttest_ind(a, b).pvalue, x, y, level)


def test_welch(x: Any, y: Any, level: float = 0.05) -> bool:
    """Return whether the means of `x` and `y` differ at this `level`, by Welch's t-test."""
    return _differ(lambda a, b: stats.ttest_ind(a, b, equal_var=False).pvalue, x, y, level)


def test_F(x: Any, y: Any, level: float = 0.05) -> bool:
    """Return whether the means of `x` and `y` differ at this `level`, by a one-way ANOVA F-test."""
    return _differ(lambda a, b: stats.f_oneway(a, b).pvalue, x, y, level)


def test_chi2(x: Any, y: Any, level: float = 0.05) -> bool:
    """Return whether the class counts of `x` and `y` differ at this `level`, by Pearson's test.

    A single column of whole numbers is read as the classes themselves, and anything else as
    scores.
    """
    both = np.concatenate([x, y])
    are_labels = both.size == len(both) and not (both % 1).any()
    classes = one_hot(
        np.unique(both.ravel() if are_labels else class_indices(both), return_inverse=True)[1]
    )
    table = [classes[: len(x)].sum(axis=0), classes[len(x) :].sum(axis=0)]
    return classes.shape[1] > 1 and bool(stats.chi2_contingency(table).pvalue < level)


for _test in (test_t, test_welch, test_F, test_chi2):
    vars(_test)["__test__"] = False  # or pytest would collect them wherever they are imported
