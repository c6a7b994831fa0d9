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
from pyrulex.prover.kernel.activations.kinds import KINDS, LAYER_NORM, SOFTMAX
from pyrulex.prover.kernel.workspace import Lines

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
    values, lines, slopes = np.empty_like(points), np.empty((8, 1500)), np.empty((2, 1500))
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
    random, lines = np.random.default_rng(0), np.zeros((8, 4))
    low, high = np.sort(random.normal(size=(2, 4)) * scale, axis=0)
    numba.njit(lambda *arguments: enclose(*arguments))(SOFTMAX, low, low, high, Lines(*lines), 0, 4)
    sums = low + (high - low) * random.uniform(-1, 2, (2000, 4)).clip(0, 1)
    assert np.allclose((lines[0] * sums + lines[1])[0], softmax(sums).min(axis=0), atol=1e-12)
    assert np.allclose((lines[2] * sums + lines[3])[0], softmax(sums).max(axis=0), atol=1e-12)


@pytest.mark.parametrize("width", [1e-6, 0.1, 1, 1000])
def test_lines_enclose_a_layer_norm(width):
    random, lines = np.random.default_rng(0), np.zeros((8, 7))
    low = random.normal(size=7) - width / 2
    high = low + width * random.uniform(size=7)
    run = numba.njit(lambda *arguments: enclose(*arguments))
    run(LAYER_NORM, np.full(7, 1e-3), low, high, Lines(*lines), 0, 7)
    sums = low + (high - low) * random.uniform(-1, 2, (5000, 7)).clip(0, 1)
    values = layer_norm(sums, 1e-3)
    assert (np.maximum(lines[0] * sums + lines[1], lines[4]) <= values + 1e-12).all()
    assert (np.minimum(lines[2] * sums + lines[3], lines[5]) >= values - 1e-12).all()
    assert (lines[3] - lines[1] < 20 * width).all()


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
