"""Reading the files that a command names, and checking where it is to write."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from pyrulex._util.progress import phase
from pyrulex.cli import target
from pyrulex.cli.rows import column_named, for_model
from pyrulex.data.table_file import read_cells
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.readers.load import open_model

_BY_SUFFIX = {".pl": "prolog", ".py": "python", ".txt": "text", ".htm": "html", ".gv": "dot"}


def check_destination(out: str | None, *inputs: str | None) -> None:
    """Raise an InputError if the output path `out` is unusable, or is one of the `inputs`.

    This runs before the command starts, so that a bad path wastes no work and overwrites no input.
    """
    if out is None:
        return
    if not Path(out).resolve().parent.is_dir() or Path(out).is_dir():
        raise InputError(f"cannot write {out}: its folder does not exist, or it is a folder")
    if any(name and Path(name).resolve() == Path(out).resolve() for name in inputs):
        raise InputError(f"{out} is an input of this command; choose another name for -o")


@phase("reading the files")
def opened(options: Namespace) -> tuple[Any, Any, list[Array], dict[str, Any]]:
    """Read the model file and the CSV file that the command-line `options` name.

    Return (the model, the rows without their target columns, those columns, keyword arguments for
    `extract` or `audit`). Any --id column stays text.
    """
    model = open_model(options.model, options.allow_pickle)
    cells = dict(read_cells(options.data)) if options.data else {}
    named = [column_named(cells, name) for name in filter(None, [getattr(options, "id", None)])]
    ids = {name: cells.pop(name) for name in named}
    rows = for_model(model, cells, options) if options.data else None
    truths = [target.take_column(rows, name) for name in options.target]
    reading = {"encoder": options.encoder, "output": options.model_output}
    names = options.class_names
    if truths and names is None:
        names = (
            options.target if truths[1:] else target.class_names(model, rows, truths[0], reading)
        )
    shared = reading | {
        "class_names": names,
        "constraint": options.constraint or None,
        "threshold": options.threshold,
        "other_categories": options.other_categories,
        "groups": options.groups,
        "n_jobs": options.jobs,
        "progress": not options.quiet,
    }
    return model, rows if rows is None else rows.assign(**ids), truths, shared


def _range_end(text: str) -> float | str:
    """Read one end of a --range as a number, or else keep its text, which may be a date."""
    try:
        return float(text)
    except ValueError:
        return text


def ranges_of(rows: Any, options: Namespace) -> dict[str, Any]:
    return {
        column_named(rows, name): (_range_end(low), _range_end(high))
        for name, low, high in options.range
    }


def file_names(options: Namespace) -> dict[str, str | None]:
    """Return the names of the model, data and target for a report, without the files' folders."""
    data = "standard input" if options.data == "-" else options.data and Path(options.data).name
    model = options.model and Path(options.model).name
    return {"model": model, "data": data, "target": ", ".join(options.target) or None}


def format_of(out: str | None) -> str:
    """Choose an export format by the suffix of the output file; "text" if there is none."""
    suffix = Path(out or "").suffix.lower()
    return _BY_SUFFIX.get(suffix, suffix[1:] or "text")
