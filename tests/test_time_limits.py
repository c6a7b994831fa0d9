"""Timeouts and progress. A false clock stands in for time, so that no test depends on speed."""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex._util import deadline, progress
from pyrulex.constraints import as_constraint
from pyrulex.constraints.estimate import observed_count
from pyrulex.extraction import exact
from pyrulex.models import as_model


@pytest.fixture
def clock(monkeypatch):
    """A list of the time, which stands still unless the test moves it."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def slow(clock, seconds_a_row):
    def model(rows):
        clock[0] += seconds_a_row * len(rows)
        return (np.asarray(rows)[:, :3].sum(axis=1) > 0).astype(int)

    return model


def numbers(rows, columns=6):
    return np.random.default_rng(0).normal(size=(rows, columns))


def test_the_limit_that_ends_first_counts_and_is_named(clock):
    with deadline.time_limit(10):
        clock[0] += 8
        with deadline.time_limit(5):
            assert deadline.check_time() == pytest.approx(2)
            clock[0] += 3
            with pytest.raises(pyrulex.LimitError, match="within 10 s"):
                deadline.check_time()
    assert deadline.check_time() is None


@pytest.mark.parametrize("rows", [500, 3000])
@pytest.mark.parametrize(
    "options", [{}, {"method": "distil"}, {"method": "scorecard"}, {"max_conditions": 20}]
)
def test_a_slow_model_is_asked_less_and_the_fidelity_is_still_measured(clock, options, rows):
    model, X, start = slow(clock, 1e-3), numbers(rows), clock[0]
    result = pyrulex.extract(model, X, timeout=20, **options)
    assert clock[0] - start <= 21
    new = np.random.default_rng(1).normal(size=(2000, 6))
    agreeing, report = (result.predict(new) == model(new)).mean(), result.guarantee.report
    assert agreeing > 0.8
    assert report.low - 0.03 <= agreeing


@pytest.mark.parametrize("method", ["auto", "exact", "distil", "scorecard", "anndt", "hypinv"])
def test_a_model_that_is_too_slow_ends_in_an_error_on_time(clock, method):
    X, start = numbers(20_000, 16), clock[0]
    with pytest.raises(pyrulex.LimitError, match="no result within 3 s"):
        pyrulex.extract(slow(clock, 1e-3), X > 0 if method == "exact" else X, method, timeout=3)
    assert clock[0] - start <= 4


def test_the_timeout_of_compare_leaves_out_the_start_of_prolog(clock, monkeypatch):
    either, both = (
        pyrulex.extract_bdd(pyrulex.Network.from_layers([[[1], [1]]], [[bias]])) for bias in (0, -2)
    )
    client, worker = pyrulex.engine.client, pyrulex.engine.client._Worker

    def slow_start():
        clock[0] += 100
        return worker()

    client._stop()
    monkeypatch.setattr(client, "_Worker", slow_start)
    assert either.compare(both, timeout=50).count == 2


def test_a_generous_timeout_changes_nothing(clock):
    model, X = slow(clock, 0), numbers(2000, 3)
    assert str(pyrulex.extract(model, X, timeout=1000)) == str(pyrulex.extract(model, X))


def test_a_timeout_runs_while_another_thread_has_the_engine():
    network = pyrulex.Network.from_layers([[[1], [1]]], [[0]])
    with ThreadPoolExecutor(1) as pool, pyrulex.engine.client._lock:
        waiting = pool.submit(pyrulex.extract_bdd, network, timeout=0.2)
        assert isinstance(waiting.exception(30), pyrulex.LimitError)
    assert pyrulex.extract_bdd(network).count("y0") == 3


def letters(rows, columns, values, seed=0):
    codes = np.random.default_rng(seed).integers(values, size=(rows, columns))
    return pd.DataFrame(np.array(list("abcdefgh"))[codes]).add_prefix("c")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("first", ["abcd", "ab"])
def test_the_estimate_of_observed_inputs_is_near_their_number(seed, first):
    X = letters(30, 6, 4, seed)
    pairs = {(i, j, r[i], r[j]) for r in X.to_numpy() for i in range(6) for j in range(i)}
    count = sum(
        all((i, j, r[i], r[j]) in pairs for i in range(6) for j in range(i))
        for r in product(first, *["abcd"] * 5)
    )
    model = as_model(lambda rows: rows.c0 == "a", X, discrete=True)
    valid = as_constraint(["observed", f"c0 in {{{', '.join(first)}}}"])
    assert observed_count(valid, model.schema, model.rows) == pytest.approx(count, rel=0.3)


def test_auto_builds_no_diagram_for_far_too_many_observed_inputs(monkeypatch):
    monkeypatch.setattr(exact, "extract_labelled", lambda *_, **__: pytest.fail("tried"))
    result = pyrulex.extract(lambda X: X.c0 == "a", letters(300, 20, 5), constraint="observed")
    assert result.guarantee.kind == "measured"


def test_a_timeout_may_be_a_single_float():
    network = pyrulex.Network.from_layers([[[1], [1]]], [[0]])
    assert pyrulex.extract_bdd(network, timeout=np.float32(50)).count("y0") == 3


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_while_the_model_waits(monkeypatch, stream, patience, **options):
    """What is on standard error, after a model has waited so long for a line to come."""
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_PATIENCE", 0.001)
    monkeypatch.setattr(progress, "_REDRAW", 0.002)
    end = time.monotonic() + patience

    def model(rows):
        while "reading" not in stream.getvalue() and time.monotonic() < end:
            time.sleep(0.01)
        return rows[:, 0]

    pyrulex.extract(model, np.array([[False], [True]]), **options)
    return stream.getvalue()


def test_a_phase_that_counts_nothing_is_named_on_a_terminal_and_then_wiped(monkeypatch):
    shown = shown_while_the_model_waits(monkeypatch, Terminal(), 60)
    assert "\rreading the model (" in shown
    assert shown.endswith("\r\x1b[K")


def test_a_vague_phase_is_named_only_where_no_other_is(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with progress.phase("querying", vague=True):
        assert progress._line.get().phases == ["querying"]
    with progress.phase("saving"), progress.phase("querying", vague=True):
        assert progress._line.get().phases == ["saving"]


@pytest.mark.parametrize(
    ("stream", "option"), [(io.StringIO, None), (Terminal, False), (Terminal, lambda *_: None)]
)
def test_no_progress_is_written_unasked(monkeypatch, stream, option):
    assert shown_while_the_model_waits(monkeypatch, stream(), 0.1, progress=option) == ""
