"""The tutorial notebook runs in a real kernel, and displays what its text promises."""

from xml.etree import ElementTree

import nbformat
from nbclient import NotebookClient
from support import ROOT


def test_the_tutorial(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (tmp_path / "experiments").symlink_to(ROOT / "experiments")
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.data["text/html"] for output in outputs if "data" in output]
    promised = [
        "proven for the model",
        "Proven rule",
        "probability 0.6",
        "favour sex = Male",
        "1 of 3 checks failed",
        "3 of 3 checks passed",
        "would become",
    ]
    for words, html in zip(promised, shown, strict=True):
        assert words in html
    assert "Findings" in (folder / "report.html").read_text(encoding="utf-8")
    assert ElementTree.parse(folder / "policy.xml").getroot().get("failures") == "0"
