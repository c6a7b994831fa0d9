"""The prover's lines enclose each activation, and the audit's tests notice if they do not."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from support import ROOT

from pyrulex.models.network.activations import ACTIVATIONS, layer_norm, softmax
from pyrulex.prover.kernel.activations import activate, enclose, slope_range
from pyrulex.prover.kernel.activations import layer_norm as norm_bounds
from pyrulex.prover.kernel.activations.kinds import KINDS, SOFTMAX
from pyrulex.prover.kernel.workspace import Lines

FIELDS = len(Lines._fields)
UNITS = [(name, ACTIVATIONS[name].default) for name in ACTIVATIONS if KINDS.index(name) < SOFTMAX]
UNITS += [("leaky_relu", 3.0), ("leaky_relu", -0.5), ("elu", 0.3), ("elu", 2.5), ("elu", -1.0)]


@numba.njit
def relaxed(kind, parameter, points, values, lines, slopes):
    """Python cannot call the inner loops, so this does: on each row of rising points."""
    parameters, low, high = (
        np.full(points.size, parameter),
        points[:, 0].copy(),
        points[:, -1].copy(),
    )
    enclose(kind, parameters, low, high, lines, 0, len(points))
    for k in range(len(points)):
        slopes[0, k], slopes[1, k] = slope_range(kind, parameter, low[k], high[k])
        activate(kind, parameters, points[k], values[k], 0, points.shape[1])


def relaxation(name, parameter):
    """Points across intervals of every width, some ending on a kink, and what the loops say."""
    random = np.random.default_rng(0)
    start = random.normal(size=1500) * random.choice([0.01, 1, 4, 30, 2000], 1500)
    start[:200] = random.choice([0, 6, 2**0.5, -(2**0.5)], 200)
    width = random.choice([-1, 0, 1], 1500, p=[0.49, 0.02, 0.49]) * 10 ** random.uniform(
        -12, 4, 1500
    )
    width[-700:] = random.normal(size=700) * 6
    points = np.ascontiguousarray(np.linspace(*np.sort([start, start + width], axis=0), 301).T)
    values, lines, slopes = np.empty_like(points), np.empty((FIELDS, 1500)), np.empty((2, 1500))
    relaxed(
        KINDS.index(name),
        1.0 if name == "linear" else float(parameter),
        points,
        values,
        Lines(*lines),
        slopes,
    )
    return points, values, lines[..., None], slopes[..., None]


@pytest.mark.parametrize(("name", "parameter"), UNITS)
def test_values_lines_and_slopes_agree_with_the_activation(name, parameter):
    points, values, lines, slopes = relaxation(name, parameter)
    wanted, rounding = ACTIVATIONS[name].function(points, parameter), 1e-14 * (1 + abs(points))
    rounding = rounding.max(axis=1, keepdims=True)
    assert (abs(values - wanted) <= rounding).all()
    assert (lines[0] * points + lines[1] <= wanted + rounding).all()
    assert (lines[2] * points + lines[3] >= wanted - rounding).all()
    assert (lines[4] <= wanted + rounding).all() and (lines[5] >= wanted - rounding).all()
    assert (slopes[0] * np.diff(points) <= np.diff(wanted) + rounding).all()
    assert (slopes[1] * np.diff(points) >= np.diff(wanted) - rounding).all()
    narrow = np.ptp(points, axis=1) < 1e-4
    assert ((lines[2] - lines[0]) * points + lines[3] - lines[1])[narrow].max() < 1e-3


def test_lines_enclose_a_threshold_unit():
    points, values, lines, _ = relaxation("threshold", 0)
    assert np.array_equal(values, points >= 0)
    assert (lines[0] * points + lines[1] <= values).all()
    assert (lines[2] * points + lines[3] >= values).all()


@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_lines_enclose_a_softmax(scale):
    random, lines = np.random.default_rng(0), np.zeros((FIELDS, 4))
    low, high = np.sort(random.normal(size=(2, 4)) * scale, axis=0)
    numba.njit(lambda *arguments: enclose(*arguments))(SOFTMAX, low, low, high, Lines(*lines), 0, 4)
    sums = low + (high - low) * random.uniform(-1, 2, (2000, 4)).clip(0, 1)
    assert np.allclose((lines[0] * sums + lines[1])[0], softmax(sums).min(axis=0), atol=1e-12)
    assert np.allclose((lines[2] * sums + lines[3])[0], softmax(sums).max(axis=0), atol=1e-12)


@numba.njit
def enclose_norm(low, high, sums, lines):
    """Enclose a layer normalisation on the projections that these sums have."""
    norm_bounds.set_centre(low, high, lines, 0, len(low))
    projections = (sums * lines.centre).sum(axis=1)
    norm_bounds.enclose(1e-3, (projections.min(), projections.max()), low, high, lines, 0, len(low))
    return projections


def checked_norm_gaps(low, high, sums):
    """Check a layer normalisation's bounds on these sums, and return each unit's gap."""
    lines = Lines(*np.zeros((FIELDS, len(low))))
    coupled = np.outer(enclose_norm(low, high, sums, lines), lines.coupling)
    below = lines.lower_slope * sums + coupled + lines.lower_offset
    above = lines.upper_slope * sums + coupled + lines.upper_offset
    values = layer_norm(sums, 1e-3)
    assert (np.maximum(below, lines.least) <= values + 1e-12).all()
    assert (np.minimum(above, lines.most) >= values - 1e-12).all()
    return (above - below).max(axis=0)


@pytest.mark.parametrize("width", [1e-6, 0.1, 1, 1000])
def test_lines_enclose_a_layer_norm(width):
    random = np.random.default_rng(0)
    low = random.normal(size=7) - width / 2
    high = low + width * random.uniform(size=7)
    sums = low + (high - low) * random.uniform(-1, 2, (5000, 7)).clip(0, 1)
    assert (checked_norm_gaps(low, high, sums) < 20 * width).all()


@pytest.mark.parametrize("width", [1e-6, 1e-3, 0.1, 1, 1000])
@pytest.mark.parametrize("count", [2, 5, 40])
def test_lines_enclose_a_layer_norm_to_second_order(width, count):
    random, units = np.random.default_rng(0), count + 2
    for inputs in [1, 3, units] * 10:  # few inputs reach only a thin part of the box
        weights = random.normal(size=(inputs, units))
        points = random.uniform(-1, 2, (1000, inputs)).clip(0, 1)
        sums = random.normal(size=units) + width * points @ weights / inputs
        gaps = checked_norm_gaps(sums.min(axis=0), sums.max(axis=0), sums)
        if count == 40:
            assert gaps[:count].max() < 100 * width**2


BROKEN = """
import numpy as np
from audit_cases import plain_case
from audit_checks import check_explain, check_holds
from pyrulex.prover.kernel import unit_bounds as bounds
from pyrulex.prover.prover import Prover

# The comparison with the rows of X would catch the fault before these checks could.
Prover.given_rows = lambda self, formula: np.zeros(len(self.given.codes), bool)
sound = bounds.enclose

def unsound(kind, parameter, low, high, lines, start, end):
    sound(kind, parameter, low, high, lines, start, end)
    lines.upper_slope[start:end] = lines.lower_slope[start:end]
    lines.upper_offset[start:end] = lines.lower_offset[start:end]

for bounds.enclose in (sound, unsound):
    for check in (check_holds, check_explain):
        try:
            for seed in range(3):
                check(plain_case(seed, "relu", "logit", depth=2), np.random.default_rng(seed))
            print("passed")
        except AssertionError as error:
            print(str(error).partition(":")[0])
"""


def test_an_unsound_line_fails_the_checks():
    """Without the compiler, the loops are plain functions, so one can be swapped."""
    command, environment = [sys.executable, "-c", BROKEN], os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        command, cwd=ROOT / "tests", env=environment, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["passed", "passed", "falsely proven", "untrue"], done.stderr
