"""The layout that docs/architecture.md draws is the one that the imports have."""

import ast
import re
from graphlib import TopologicalSorter

from support import ROOT

PATHS = sorted((ROOT / "pyrulex").rglob("*.py"))
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PATHS
}


def imported(path):
    """Every module of ours that a file imports, inside functions and for types too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                if (inner := f"{node.module}.{alias.name}") in MODULES:
                    yield inner
                elif node.module in MODULES:
                    yield node.module


IMPORTS = {name: set(imported(path)) - {name} for name, path in MODULES.items()}


def part(module):
    return [*module.split("."), "__init__"][1]


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_each_part_imports_only_from_the_layers_above_it():
    picture = (ROOT / "docs" / "architecture.md").read_text().split("```")[1].split("prolog/")[0]
    rows = [line.strip().split("  ")[0] for line in picture.splitlines()[2:]]
    layer = {name: k for k, row in enumerate(rows) for name in re.findall(r"\w+", row)}
    assert layer.keys() == set(map(part, MODULES))
    for module, others in IMPORTS.items():
        for other in others:
            same = part(other) == part(module)
            assert same or layer[part(other)] < layer[part(module)], f"{module} imports {other}"


def test_few_files_are_loose():
    assert len(list((ROOT / "pyrulex").glob("*.py"))) <= 10
    assert len(list((ROOT / "prolog" / "pyrulex").glob("*.pl"))) <= 8


def test_there_are_few_packages():
    assert len(list((ROOT / "pyrulex").glob("*/__init__.py"))) <= 18


def test_no_name_stands_for_two_classes():
    names = [
        name for path in PATHS for name in re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.M)
    ]
    assert len(names) == len(set(names))
