"""What each command does. A function's docstring is its help."""

import csv
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pyrulex
from pyrulex import engine
from pyrulex._util.files import existing, read_json, write_atomically
from pyrulex.cli import target
from pyrulex.data.table_file import read_table
from pyrulex.errors import Error, InputError
from pyrulex.export.table import as_text_cell
from pyrulex.readers.load import open_model

_BY_SUFFIX = {".pl": "prolog", ".py": "python", ".txt": "text", ".htm": "html", ".gv": "dot"}


def _check_destination(out: str | None, *inputs: str | None) -> None:
    """Before the work, so that none is wasted and no input is overwritten."""
    if out is None:
        return
    if not Path(out).resolve().parent.is_dir() or Path(out).is_dir():
        raise InputError(f"cannot write {out}: its folder does not exist, or it is a folder")
    if any(name and Path(name).resolve() == Path(out).resolve() for name in inputs):
        raise InputError(f"{out} is an input of this command; choose another name for -o")


def extract(options: Namespace) -> None:
    """Print the rules of a model."""
    _check_destination(options.out, options.model, options.data)
    model = open_model(options.model, options.allow_pickle)
    rows = read_table(options.data) if options.data else None
    truth = target.take_column(rows, options.target) if options.target else None
    reading = {"encoder": options.encoder, "output": options.model_output}
    names = options.class_names
    if truth is not None and names is None:
        names = target.class_names(model, rows, truth, reading)
    limits = {name: getattr(options, name) for name in ("order", "max_nodes", "timeout")}
    result = pyrulex.extract(
        model,
        rows,
        options.method,
        options.max_rules,
        options.splits,
        options.constraint,
        class_names=names,
        random_state=options.seed,
        n_jobs=options.jobs,
        progress=not options.quiet,
        **reading,
        **{name: value for name, value in limits.items() if value is not None},
    )
    if result.exact and options.max_rules:
        print(
            "--max-rules does not limit exact rules; --method distil gives a tree", file=sys.stderr
        )
    if options.out:
        result.save(options.out)
    print(result)
    if truth is not None:
        print(target.accuracies(model, result, rows, truth))
    if options.verify and result.exact:
        print(verification := result.verify())
        if not verification:
            raise Error("the cross-check failed")
    elif options.verify:
        raise InputError("--verify checks exact results, and this one is not")


def predict(options: Namespace) -> None:
    """Print the rules' prediction for each row, as CSV."""
    result = pyrulex.load(options.rules)
    answers = result.predict(read_table(options.data))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    independent = isinstance(result, pyrulex.Diagram) and not result.nodes.classes
    header: Any = getattr(result, "outputs", None) if independent else ["prediction"]
    writer.writerows(
        map(as_text_cell, row) for row in [header, *answers.reshape(len(answers), -1).tolist()]
    )


def explain(options: Namespace) -> None:
    """Print the rule behind each row's prediction."""
    result = pyrulex.load(options.rules)
    if result.guarantee.kind == "measured":
        print("These explain the approximate rules, not the model.", file=sys.stderr)
    for number, rule in enumerate(result.explain_all(read_table(options.data))):
        print(f"row {number}: {rule}")


def export(options: Namespace) -> None:
    """Write saved rules as code, a table, a picture or a report."""
    _check_destination(options.out, options.rules)
    suffix = Path(options.out or "").suffix.lower()
    text = pyrulex.load(options.rules).export(
        options.format or _BY_SUFFIX.get(suffix, suffix[1:] or "text")
    )
    if options.out:
        write_atomically(options.out, text)
    else:
        sys.stdout.buffer.write(text.removesuffix("\n").encode() + b"\n")


def repl(options: Namespace) -> None:
    """Open SWI-Prolog with the library, and a network or diagram, loaded."""
    environment = dict(os.environ)
    if options.file:
        path = existing(options.file)
        document = read_json(path) if path.suffix.lower() == ".json" else {}
        saved = isinstance(document, dict) and "format" in document
        loaded = pyrulex.load(path) if saved else pyrulex.load_network(path)
        if not (isinstance(loaded, pyrulex.Diagram) or getattr(loaded, "origin", 1) is None):
            raise InputError(
                "the REPL takes a threshold network, or exact rules saved by extract -o"
            )
        # As an argument, a .pl file would be consulted.
        environment["PYRULEX_DIAGRAM" if saved else "PYRULEX_NETWORK"] = str(path)
    library, swipl = engine.library_path(), engine.swipl_path()
    os.execve(
        swipl,
        [swipl, "-q", "-p", f"library={library}", f"{library}/pyrulex/repl.pl"],
        environment,
    )
