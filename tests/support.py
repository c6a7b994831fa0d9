"""Helpers that share no code with the product."""

import os
import subprocess
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
OWN_CASES = ROOT / "experiments" / "cases"
CASES = Path(os.environ.get("PYRULEX_CASES", ROOT.parent / "shared" / "cases"))

# A script for a report: it pastes each of some texts into the form, and gives the answers.
PASTE_EACH = """texts => texts.map((text) => {
    const box = document.querySelector("#try textarea");
    box.value = text;
    box.dispatchEvent(new Event("input", { bubbles: true }));
    return document.querySelector("#try .answer").textContent;
})"""


def case_file(name):
    if not (CASES / name).exists():
        pytest.skip(f"{name} is not in the folder PYRULEX_CASES")
    return CASES / name


def all_rows(width):
    return np.array(list(product([False, True], repeat=width)))


def swipl(goal, *files):
    """What a goal prints in plain swipl, with library(pyrulex) loaded."""
    command = ["swipl", "-q", "-p", f"library={ROOT / 'prolog'}"]
    command += ["-g", "use_module(library(pyrulex))", "-g", goal, "-t", "halt", *files]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, input="")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def random_units(random, width):
    """An acyclic network with skip connections, and few distinct weights, so that ties abound."""
    inputs = [f"i{k}" for k in range(width)]
    pool = [[-1, 1], [-2, -1, 0, 1, 2, 3], [0.1, 0.2, -0.3, 0.7, -0.8], random.normal(size=30)]
    numbers = pool[random.integers(len(pool))]
    density = random.choice([0.4, 0.8, 1])
    units = {}
    for k in range(random.integers(1, 8)):
        skips = k < 3 or random.random() < 0.4
        sources = [s for s in [*(inputs if skips else []), *units] if random.random() < density]
        weights = {source: float(random.choice(numbers)) for source in sources}
        units[f"u{k}"] = (weights, float(random.choice([0, *numbers])))
    outputs = [name for name in units if random.random() < 0.25 or name == f"u{len(units) - 1}"]
    return inputs, units, outputs


def run_units(inputs, units, outputs, rows, input_values=(-1, 1), unit_values=(-1, 1)):
    """The definition of a threshold network, in fractions."""

    def exact(number):
        return Fraction(str(number))

    def send(active, values):
        return np.array([exact(v) for v in values], object)[active.astype(int)]

    signals = {name: send(rows[:, i], input_values) for i, name in enumerate(inputs)}
    active = {}
    for name, (weights, threshold) in units.items():
        total = sum(
            (signals[s] * exact(w) for s, w in weights.items()), np.zeros(len(rows), object)
        )
        active[name] = (total >= exact(threshold)).astype(bool)
        signals[name] = send(active[name], unit_values)
    return np.column_stack([active[name] for name in outputs])


def random_constraint(random, names, rows, depth=2):
    """The text of a constraint, and where it holds."""
    kind = random.integers(10 if depth else 1)
    if kind == 0:
        i = random.integers(len(names))
        return names[i], rows[:, i]
    if kind < 6:
        (a, x), (b, y) = (random_constraint(random, names, rows, depth - 1) for _ in range(2))
        return [
            (f"~({a})", ~x),
            (f"({a}) & ({b})", x & y),
            (f"({a}) or ({b})", x | y),
            (f"({a}) -> ({b})", ~x | y),
            (f"({a}) iff ({b})", x == y),
        ][kind - 1]
    chosen = random.permutation(len(names))[: random.integers(1, len(names) + 1)]
    items, count = ", ".join(names[i] for i in chosen), rows[:, chosen].sum(axis=1)
    k = random.integers(len(chosen) + 1)
    return [
        (f"at_most({k}, [{items}])", count <= k),
        (f"at_least({k}, [{items}])", count >= k),
        (f"one_hot([{items}])", count == 1),
        (f"within({k}, [{items}])", len(chosen) - count <= k),
    ][kind - 6]


def assert_prime_cover(rules, rows, wanted):
    """On `rows`, the valid inputs: sound, complete, and no rule or condition can be dropped."""
    covered = [rule.covers(rows) for rule in rules]
    times = sum(covered, np.zeros(len(wanted), int))
    assert np.array_equal(times > 0, wanted)
    for rule, own in zip(rules, covered, strict=True):
        assert (times[own] == 1).any(), f"redundant: {rule}"
        assert_prime(rule, rows, wanted)


def assert_prime(rule, rows, wanted):
    assert wanted[rule.covers(rows)].all(), f"unsound: {rule}"
    for i in range(len(rule.conditions)):
        rest = rule.conditions[:i] + rule.conditions[i + 1 :]
        shorter = type(rule)(rest, rule.label, rule.schema)
        assert not wanted[shorter.covers(rows)].all(), f"not prime: {rule}"
