"""The result never depends on n_jobs, on one machine or on a cluster."""

import os
import signal
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from support import all_rows, random_constraint, random_units

from experiments.threshold_cases import random_case
from pyrulex import InputError, LimitError, Network, audit, extract, extract_bdd, fidelity_curve
from pyrulex._util import parallel
from pyrulex.auditing.batches import Counterfactuals
from pyrulex.diagram.nodes import canonical
from pyrulex.engine import client


def dense(*sizes):
    case = random_case(sizes, 1)
    return Network.from_layers(case["weights"], case["biases"])


def identity(diagram):
    nodes = canonical(diagram.nodes)
    return nodes.order, nodes.valid, nodes.roots, nodes.packed.tobytes(), len(diagram.nodes.packed)


@pytest.mark.parametrize("seed", range(40))
def test_parts_join_to_the_same_diagram(seed):
    random = np.random.default_rng(seed)
    inputs, units, outputs = random_units(random, random.integers(1, 9))
    network = Network.from_units(inputs, units, outputs)
    text, valid = random_constraint(random, inputs, all_rows(len(inputs)))
    constraint, order = text if valid.any() else None, ["auto", "given"][seed % 2]
    with joblib.parallel_config("threading"):
        split = extract_bdd(network, constraint, order, n_jobs=int(random.integers(2, 10)))
    assert identity(split) == identity(extract_bdd(network, constraint, order))
    assert split.verify()


@pytest.mark.parametrize("seed", range(40))
def test_the_choice_of_order_and_the_limit_ignore_n_jobs(seed):
    case = random_case([6, 3, 2], seed)
    network = Network.from_layers(case["weights"], case["biases"])
    needed = len(extract_bdd(network, "at_most(3, inputs)").nodes.packed) - 1

    def outcome(**options):
        try:
            return identity(extract_bdd(network, "at_most(3, inputs)", **options))
        except LimitError as error:
            return str(error)

    with joblib.parallel_config("threading"):
        for most in (None, needed, needed - 1):
            assert outcome(max_nodes=most, n_jobs=2) == outcome(max_nodes=most)


def test_processes_and_their_errors():
    network = dense(19, 8, 2)
    assert identity(extract_bdd(network, n_jobs=2)) == identity(extract_bdd(network))
    with joblib.parallel_config("loky"):
        assert identity(extract_bdd(network, n_jobs=2)) == identity(extract_bdd(network))
    with pytest.raises(LimitError, match="nodes"):
        extract_bdd(network, n_jobs=2, max_nodes=100)
    with pytest.raises(InputError, match="unsatisfiable"):
        extract_bdd(network, "false", n_jobs=2)
    with pytest.raises(InputError, match="n_jobs"):
        extract_bdd(network, n_jobs=0)


def test_labelling_and_curves():
    case = random_case([18, 6, 2], 0)
    network = Network.from_layers(case["weights"], case["biases"], ["relu", "softmax"])
    one, two = (extract(network, np.eye(18), "exact", n_jobs=n) for n in (1, 2))
    assert identity(one) == identity(two)
    X = np.random.default_rng(0).normal(size=(200, 18))
    one, two = (fidelity_curve(network, X, [2, 5], n_jobs=n, effort=0.02) for n in (1, 2))
    assert list(map(str, one.trees)) == list(map(str, two.trees))


@pytest.mark.parametrize(("sizes", "binary"), [((26, 2, 1), False), ((24, 7, 1), True)])
def test_two_large_orders_side_by_side_give_the_same_winner(sizes, binary):
    case = random_case(sizes, 1, binary)
    network = Network.from_layers(case["weights"], case["biases"])
    assert identity(extract_bdd(network, n_jobs=2)) == identity(extract_bdd(network))


@pytest.mark.parametrize(("order", "jobs"), [("auto", 2), ("given", 3)])
def test_a_timeout_ends_every_worker_and_names_the_limit(order, jobs):
    with pytest.raises(LimitError, match=r"within 0\.7 s"):
        extract_bdd(dense(29, 12, 1), order=order, n_jobs=jobs, timeout=0.7)
    for _ in range(500):
        if not client._in_use:
            break
        time.sleep(0.01)
    assert not client._in_use
    assert extract_bdd(dense(5, 3, 1), order=order, n_jobs=jobs).verify()


def loans(n_jobs, as_function=False):
    """An audit, and rows for it with an index of their own."""
    X = pd.DataFrame({"pay": range(21), "debt": [0, 1, 2] * 7}, index=range(120, 99, -1))
    network = Network.from_layers([[[1.0], [-2.0]]], [[-10.5]], ["sigmoid"])
    if as_function:
        return audit(lambda X: np.where(X.pay - 2 * X.debt > 10, "=1", "007"), X, n_jobs=n_jobs), X
    return audit(network, X, class_names=["007", "=1"], n_jobs=n_jobs), X


def test_batches_as_tables():
    a, X = loans(2)
    is_granted, rise = X.pay - 2 * X.debt > 10, 11 + 2 * X.debt - X.pay
    found = a.counterfactual_all(X, fixed=["debt"], to="=1", where="pay <= row.pay + 5").table()
    assert found.index.equals(X.index)
    assert found.status.tolist() == np.where(rise <= 5, "nearest", "none exists").tolist()
    assert found.answer.tolist() == np.where(rise <= 5, "=1", None).tolist()
    raised = X[rise.between(1, 5)]
    texts = [f"pay from {pay} to {11 + 2 * debt}" for pay, debt in raised.to_numpy()]
    assert found.change_1.dropna().tolist() == texts
    assert np.allclose(found.distance[raised.index], rise[raised.index] / X.pay.std(ddof=0))
    assert np.allclose(found.probability[raised.index], 1 / (1 + np.exp(-0.5)))
    reasons = a.explain_all(X).table()
    assert reasons.answer.tolist() == np.where(is_granted, "=1", "007").tolist()
    for k, own in reasons.iterrows():
        covered = X.query(" and ".join(own.filter(like="reason_").dropna()).replace(" = ", " == "))
        assert k in covered.index and own.support == len(covered)
        assert own.proven_support == len(X.query(own.proven_rule.replace(" = ", " == ")))
    assert list(a.explain_all(X[:0]).table()) == list(reasons)
    assert list(a.counterfactual_all(X[:0]).table()) == list(found)
    a = loans(1, as_function=True)[0]
    found = a.counterfactual_all(X[:1], timeout=1) + a.counterfactual_all(
        X[:1], fixed=["pay"], timeout=0.1
    )
    assert Counterfactuals(found).table().status.tolist() == ["found", "undecided"]
    assert a.explain_all(X[:1]).table().proven_rule.isna().all()


@pytest.fixture(scope="module")
def cluster():
    """The client of a local Dask cluster with two workers."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as local,
        distributed.Client(local) as connected,
    ):
        yield connected


def children(pid):
    return [
        c for path in Path(f"/proc/{pid}/task").glob("*/children") for c in path.read_text().split()
    ]


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_even_when_a_worker_is_killed(cluster):
    network = dense(23, 10, 1)
    wanted = identity(extract_bdd(network, order="given"))
    with joblib.parallel_config("dask"):
        workers, killed = list(cluster.run(os.getpid).values()), []

        def kill_a_busy_worker():
            """A worker starts its Prolog process when it takes a part."""
            for _ in range(5000):
                for pid in filter(children, workers):
                    os.kill(pid, signal.SIGKILL)
                    return killed.append(pid)
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        assert identity(extract_bdd(network, order="given", n_jobs=-1)) == wanted
        killer.join()
        assert killed
        assert identity(extract_bdd(network, order="given", n_jobs=2)) == wanted


@pytest.mark.filterwarnings("ignore")
def test_batches_on_a_dask_cluster(cluster):
    (a, X), alone = loans(None), loans(1)[0]
    with joblib.parallel_config("dask"):
        found = a.counterfactual_all(X, cost={"debt": 3}, timeout=None)
        copies = cluster.run(lambda: parallel._unpickled.cache_info().misses)
        reasons = a.explain_all(X[:4], timeout=None)
        with pytest.raises(InputError, match="row 2, column 'pay'"):
            a.explain_all(X[:3].assign(pay=[1, 2, "much"]))
        assert loans(-1, as_function=True)[0].counterfactual_all(X[:1])[0].label == "=1"
    assert max(copies.values()) == 1
    assert found.table().equals(alone.counterfactual_all(X, cost={"debt": 3}).table())
    for k, reason in enumerate(reasons):
        assert reason.proven and reason.label == "007" and reason.covers(X)[k]
