"""A short list of rules has every class, and says honestly how many unseen rows it covers."""

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex.data.schema import Schema
from pyrulex.results.coverage import Coverage
from pyrulex.results.guarantee import Report, Share
from pyrulex.results.rule import IfThen, of_every_class

NAMES = list("abcdefghijkl")
WEIGHTS = np.random.default_rng(0).normal(size=len(NAMES))


def table(count, seed):
    return pd.DataFrame(np.random.default_rng(seed).integers(0, 2, (count, 12)), columns=NAMES)


def model(X):
    bits = X[NAMES].to_numpy()
    common = np.where((bits - 0.5) @ WEIGHTS + (bits[:, :4].sum(axis=1) % 2) > 0.5, "up", "down")
    return np.where(bits[:, :7].all(axis=1), "rare", np.where(bits.any(axis=1), common, "never"))


def test_the_estimate_is_of_unseen_rows_and_not_of_its_own():
    fresh, shares = table(5000, 0), []
    for seed in 1, 2, 3:
        summary = pyrulex.extract(model, table(300, seed), method="exact").summary
        unseen, rows = summary.coverage.unseen, summary.coverage.rows
        truth = np.any([rule.covers(fresh) for rule in summary.rules], axis=0).mean()
        shares.append((truth, unseen.fidelity, rows.covered / rows.total))
        assert {"up", "down"} <= dict(unseen.per_class).keys()
    truth, estimate, own = np.mean(shares, axis=0)
    assert abs(estimate - truth) < 0.06 < own - estimate


def test_every_class_is_listed_also_after_loading(tmp_path):
    X = table(120, 1)
    assert "never" not in model(X)
    diagram = pyrulex.extract(model, X, method="exact")
    assert not diagram.summary.complete
    diagram.save(tmp_path / "d.json")
    loaded = pyrulex.load(tmp_path / "d.json")
    assert str(loaded) == str(diagram) and "Of unseen rows" in str(loaded)
    for result in diagram, loaded:
        for label in diagram.outputs:
            assert f"then {label}" in str(result) and f"then {label}" in str(result.listing(41))
            assert label in result._repr_html_().split("<table")[1].split("</table>")[0]
    assert {rule.label for rule in diagram.listing(4).rules} == {"up", "down", "rare", "never"}


@pytest.mark.parametrize("seed", range(20))
def test_no_label_is_crowded_out(seed):
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.choice(4, 30, p=[0.7, 0.2, 0.05, 0.05])).tolist()
    rules = [IfThen((), label, Schema.numeric(1), k) for k, label in enumerate(labels)]
    most = int(rng.integers(1, 35))
    chosen = of_every_class(rules, most)
    assert len(chosen) == min(most, 30) and list(chosen) == [r for r in rules if r in chosen]
    assert len({rule.label for rule in chosen}) == min(most, len(set(labels)))


def test_a_low_share_is_said_plainly():
    def words(*counts):
        hits = [np.arange(100) < count for count in counts]
        classes = tuple(zip("ab", map(Share.of, hits), strict=True))
        unseen = Report(**vars(Share.of(np.concatenate(hits))), per_class=classes)
        return Coverage(unseen=unseen).closing(5, None)

    assert "only about 15.0%" in words(10, 20) and "a low share" in words(10, 20)
    assert words(100, 20).endswith("say nothing about most rows of class b.")
    assert "nothing" not in words(90, 80)
