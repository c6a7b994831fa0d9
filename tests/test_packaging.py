"""The wheel and the Prolog pack work away from the checkout."""

import os
import shutil
import subprocess
import sys

from support import OWN_CASES, ROOT


def test_the_wheel_runs_the_main_job(tmp_path):
    install = [
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        tmp_path,
        ROOT,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)
    program = (
        "import sys, pyrulex; diagram = pyrulex.extract_bdd(sys.argv[1], order='given');"
        "print(pyrulex.engine.library_path(), diagram.node_count, diagram.export('html')[:9])"
    )
    command = [sys.executable, "-c", program, OWN_CASES / "votes.json"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed == f"{tmp_path / 'pyrulex' / 'prolog'} 800 <!doctype\n"


def test_the_pack_installs(tmp_path):
    source, packs = tmp_path / "pyrulex", tmp_path / "packs"
    shutil.copytree(ROOT / "prolog", source / "prolog")
    for name in ("pack.pl", "Makefile"):
        shutil.copy(ROOT / name, source)
    packs.mkdir()
    options = f"interactive(false), inquiry(false), register(false), package_directory('{packs}')"
    goals = [
        f"pack_install('file://{source}', [{options}, pack_directory('{packs}')])",
        "use_module(library(pyrulex))",
        f"load_network('{OWN_CASES / 'votes.json'}', N), extract_bdd(N, D),"
        "bdd_count(D, _, C), print(C)",
    ]
    command = ["swipl", "-q", *(part for goal in goals for part in ("-g", goal)), "-t", "halt"]
    environment = os.environ | {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "20493"
