"""The bridge under threads, forks, signals and a missing Prolog."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pyrulex import EngineError, Network, extract_bdd
from pyrulex.engine import client

SETUP = """
import os, sys, numpy as np, pyrulex
from pyrulex.engine import client
random = np.random.default_rng(0)
small = pyrulex.Network.from_layers([np.ones((3, 1))], [[0]])
huge = pyrulex.Network.from_layers([random.normal(size=(27, 9)), np.ones((9, 1))], [[0] * 9, [0]])
def announce(what, count):
    print(client._worker.process.pid, flush=True)
"""


def count_majority(width):
    return extract_bdd(Network.from_layers([np.ones((width, 1))], [[0]])).count("y0")


def start(program, **options):
    command = [sys.executable, "-c", SETUP + program]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_many_threads():
    widths = list(range(1, 60, 2))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count_majority, widths)) == [2 ** (w - 1) for w in widths]


def test_a_forked_child_gets_its_own_worker():
    program = """
diagram = pyrulex.extract_bdd(small)
child = os.fork()
if child:
    os.waitpid(child, 0)
print(diagram.count("y0"))
"""
    assert start(program).communicate()[0].split() == ["4", "4"]


def test_ctrl_c_stops_the_work_and_the_next_call_works():
    # A shell's background jobs inherit an ignored SIGINT, and Python then installs no handler.
    program = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    pyrulex.extract_bdd(huge, progress=announce)
except KeyboardInterrupt:
    print("after", pyrulex.extract_bdd(small).count("y0"))
"""
    process = start(program, start_new_session=True)
    worker = int(process.stdout.readline())
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[0].endswith("after 4\n")
    assert not Path(f"/proc/{worker}").exists()


def test_a_busy_worker_dies_with_its_parent():
    with start("pyrulex.extract_bdd(huge, progress=announce)") as process:
        status = Path(f"/proc/{int(process.stdout.readline())}/status")
        process.kill()

    def running():
        try:
            return "zombie" not in status.read_text()
        except OSError:
            return False

    for _ in range(100):
        time.sleep(0.05 if running() else 0)
    assert not running()


def test_a_killed_worker_gives_an_error_and_diagrams_outlive_it():
    diagram = extract_bdd(Network.from_layers([np.ones((3, 1))], [[0]]))
    random = np.random.default_rng(0)
    huge = Network.from_layers([random.normal(size=(27, 9)), np.ones((9, 1))], [[0] * 9, [0]])
    with pytest.raises(EngineError, match="ended"):
        extract_bdd(huge, progress=lambda *_: client._worker.process.kill())
    assert diagram.count("y0") == 4


def test_missing_swipl_gives_the_install_command(monkeypatch):
    client._stop()
    monkeypatch.setattr(client.shutil, "which", lambda *_, **__: None)
    with pytest.raises(EngineError, match="apt-get install swi-prolog"):
        count_majority(3)
