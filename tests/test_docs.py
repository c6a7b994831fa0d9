"""The examples in the README, the manual and the library's header run, and print what they show.

In expected output, "..." stands for any text.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import OWN_CASES, ROOT

import pyrulex

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "prolog" / "pyrulex.pl"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Which rule the search ends at depends on how the processor rounds. The README's is checked apart.
CENSUS_RULE = re.compile(r"meets these \d+ conditions.*?It covers ([\d,]+) rows[^\n]*", re.DOTALL)


def toplevel(example):
    query, answer = example.removeprefix("?- ").split(".\n", 1)
    command = [
        "swipl",
        "-q",
        "-p",
        f"library={ROOT / 'prolog'}",
        "-g",
        "use_module(library(pyrulex))",
    ]
    done = subprocess.run(command, input=f"{query}.\n", capture_output=True, text=True)
    assert done.stderr == ""
    assert set(answer.splitlines()) <= set(done.stdout.splitlines())


def shell(script, typed=None):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        ["sh", "-ec", script], input=typed, text=True, env=os.environ | {"PATH": path}
    )


def live_transcript(transcript):
    command, *examples = re.split(r"^\?- ", transcript.removeprefix("$ "), flags=re.MULTILINE)
    queries, answers = zip(*(example.split(".\n", 1) for example in examples), strict=True)
    printed = shell(command, "".join(f"{query}.\n" for query in queries))
    assert printed.split() == "".join(answers).split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(OWN_CASES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    text, names, printed = page.read_text(encoding="utf-8"), {}, ""
    for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", BLOCK.sub("", text)):
        assert (page.parent / link).exists()
    if "import torch" in text:
        pytest.importorskip("torch")
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        elif code.startswith("?- "):
            toplevel(code)
        elif code.startswith("$ pyrulex repl "):
            live_transcript(code)
        elif language == "toml":
            Path("policy.toml").write_text(code, encoding="utf-8")
        elif code.startswith("pyrulex "):
            printed = shell(code)
        elif language == "text":
            if page.name == "README.md":
                code, printed = (CENSUS_RULE.sub("meets", part) for part in (code, printed))
            pattern = ".*".join(map(re.escape, code.strip().split("...")))
            assert re.fullmatch(pattern, printed.strip(), re.DOTALL), printed


def test_the_proven_rule_in_the_readme_holds_and_covers_its_rows():
    shown = CENSUS_RULE.search((ROOT / "README.md").read_text(encoding="utf-8"))
    premise = " and ".join(re.findall(r"^ +- (.*)$", shown[0], re.MULTILINE))
    X = pd.read_csv(OWN_CASES / "adult.csv").drop(columns="income")
    verdict = pyrulex.audit(OWN_CASES / "adult.onnx", X).holds(f'{premise} -> "<=50K"', timeout=60)
    assert verdict.status == "proven"
    assert f"it applies to {shown[1]} of" in str(verdict)
