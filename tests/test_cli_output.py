"""A command whose output cannot be written in full says so, and exits with 1."""

import os
import resource
import subprocess
import sys

import pytest
from support import OWN_CASES, ROOT

import pyrulex

TREE = ROOT / "tests" / "files" / "tree_v1.json"
ROOM = 10  # bytes; as on a disk that fills up, the first write stops halfway
COMMANDS = {
    "export": ["export", TREE, "--format", "html"],
    "predict": ["predict", "rules.json", "rows.csv"],
    "explain": ["explain", "rules.json", "rows.csv"],
    "extract": [
        "extract",
        OWN_CASES / "votes.json",
        "--constraint",
        "within(2, inputs)",
        "--quiet",
    ],
    "help": ["--help"],
    "version": ["--version"],
}


@pytest.mark.parametrize(
    ("command", "unbuffered"), [*((name, "1") for name in COMMANDS), ("export", ""), ("help", "")]
)
def test_a_full_disk(command, unbuffered, tmp_path):
    network = pyrulex.Network.from_layers([[[1], [1]]], [[0]])
    pyrulex.extract_bdd(network).save(tmp_path / "rules.json")
    (tmp_path / "rows.csv").write_text(",".join(network.inputs) + "\n1,1\n1,1\n")
    limit = 2**26
    with open(tmp_path / "out", "ab") as out:
        out.truncate(limit - ROOM)
        done = subprocess.run(
            [sys.executable, "-m", "pyrulex", *COMMANDS[command]],
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
    assert (tmp_path / "out").stat().st_size == limit
    assert (done.returncode, done.stderr) == (1, "pyrulex: [Errno 27] File too large\n")
