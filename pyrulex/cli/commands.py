"""What each command does. A function's docstring is its help."""

import csv
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pyrulex
from pyrulex import engine
from pyrulex._util.deadline import time_limit
from pyrulex._util.files import existing, read_json, write_atomically
from pyrulex._util.options import positive
from pyrulex._util.progress import phase
from pyrulex.auditing.findings import Explained
from pyrulex.cli import refusals, target
from pyrulex.cli.rows import column_named, for_model, for_rules
from pyrulex.data.table_file import read_cells
from pyrulex.data.values import Array
from pyrulex.errors import Error, InputError
from pyrulex.models.readers.load import open_model
from pyrulex.results.export.report.page import About
from pyrulex.results.export.table import as_text_cell
from pyrulex.tree.labels import LabelTrees

NOT_PROVEN = 4  # the exit code of `audit --strict`
_BY_SUFFIX = {".pl": "prolog", ".py": "python", ".txt": "text", ".htm": "html", ".gv": "dot"}


def _check_destination(out: str | None, *inputs: str | None) -> None:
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
def _opened(options: Namespace) -> tuple[Any, Any, list[Array], dict[str, Any]]:
    """Read the model file and the CSV file that the command-line `options` name.

    Return (the model, the rows without their target columns, those columns, keyword arguments for
    `extract` or `audit`).
    """
    model = open_model(options.model, options.allow_pickle)
    rows = for_model(model, read_cells(options.data), options) if options.data else None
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
    return model, rows, truths, shared


def _range_end(text: str) -> float | str:
    """Read one end of a --range as a number, or else keep its text, which may be a date."""
    try:
        return float(text)
    except ValueError:
        return text


def _ranges(rows: Any, options: Namespace) -> dict[str, Any]:
    return {
        column_named(rows, name): (_range_end(low), _range_end(high))
        for name, low, high in options.range
    }


def _names(options: Namespace) -> dict[str, str | None]:
    """Return the names of the model, data and target for a report, without the files' folders."""
    data = "standard input" if options.data == "-" else options.data and Path(options.data).name
    model = options.model and Path(options.model).name
    return {"model": model, "data": data, "target": ", ".join(options.target) or None}


def _format(out: str | None) -> str:
    """Choose an export format by the suffix of the output file; "text" if there is none."""
    suffix = Path(out or "").suffix.lower()
    return _BY_SUFFIX.get(suffix, suffix[1:] or "text")


def audit(options: Namespace) -> int:
    """Prove or refute claims about a model, explain its answers, and write a report."""
    from pyrulex.auditing.review import PARTS, SECONDS
    from pyrulex.cli import questions, wording  # which bring in numba

    _check_destination(options.out, options.model, options.data)
    if _format(options.out) not in ("html", "text"):
        raise InputError(f"an audit's report is an .html or a .txt file; found {options.out}")
    if options.strict and not questions.has_claims(options):
        raise InputError("--strict needs a --claim, --independent or --monotone to judge")
    seconds = SECONDS if options.report_time is None else options.report_time
    positive("--report-time", seconds)
    model, rows, _, shared = _opened(options)
    shared |= {"ranges": _ranges(rows, options), "favourable": options.favourable}
    audited = pyrulex.audit(model, rows, **shared)
    answers, found = questions.read(audited, rows, options).put_to(audited), []
    print(wording.wrapped(str(audited)), flush=True)
    for finding in answers:
        print(f"\n{wording.worded(finding)}", flush=True)
        found.append(finding)
    if options.out:
        review = audited._review(found, [p for p in PARTS if p not in options.skip], seconds)
        is_html = _format(options.out) == "html"
        write_atomically(
            options.out, review.html(About(**_names(options))) if is_html else review.text()
        )
        print(f"\nWrote {options.out}.")
    elif questions.asks_nothing(options):
        print(f"\n{wording.HINT}")
    verdicts = [own.verdict for own in found if not isinstance(own, Explained)]
    if options.strict and (failed := sum(not verdict for verdict in verdicts)):
        print(f"pyrulex: not proven: {failed} of {len(verdicts)} claims", file=sys.stderr)
        return NOT_PROVEN
    return 0


def extract(options: Namespace) -> None:
    """Print the rules of a model."""
    _check_destination(options.out, options.model, options.data)
    if options.show is not None:
        positive("--show", options.show)
    # Reading the files counts. Proven rules keep their own time, as they must outlast compiling.
    with time_limit(None if options.method == "proven" else options.timeout):
        model, rows, truths, shared = _opened(options)
        names = ("order", "max_nodes", "timeout", "max_conditions", "max_depth")
        limits = {name: getattr(options, name) for name in names}
        if options.range:
            if options.method != "proven" or rows is None:
                raise InputError("--range is for --method proven, with a CSV file of rows")
            limits["ranges"] = _ranges(rows, options)
        if options.label or options.without or options.max_length is not None:
            if options.method != "proven" or rows is None:
                raise InputError("--label, --without and --max-length are for --method proven")
            without = [column_named(rows, name) for name in options.without]
            limits |= {"label": options.label, "without": without, "max_length": options.max_length}
        result = pyrulex.extract(
            model,
            rows,
            options.method,
            options.max_rules,
            options.splits,
            random_state=options.seed,
            **shared,
            **{name: value for name, value in limits.items() if value is not None},
        )
    if result.exact and options.max_rules:
        print(
            "--max-rules does not limit exact rules; --method distil gives a tree", file=sys.stderr
        )
    if _format(options.out) == "html":
        write_atomically(options.out, result.export("html", **_names(options)))
    elif options.out:
        result.save(options.out)
    whole = options.show is None or isinstance(result, pyrulex.Scorecard)  # a part would not add up
    print(result if whole else result.listing(options.show))
    if truths:
        print(target.accuracies(model, result, rows, truths))
    if options.verify and isinstance(result, pyrulex.Diagram):
        print(verification := result.verify())
        if not verification:
            raise Error("the cross-check failed")
    elif options.verify:
        raise InputError("--verify checks exact results and proven ones, and this one is neither")


def predict(options: Namespace) -> None:
    """Print the rules' prediction for each row, as CSV."""
    result = pyrulex.load(options.rules)
    cells = read_cells(options.data)
    kept = [column_named(cells, name) for name in options.keep]
    # Features that go by position do not count the kept columns.
    own = {name: cells[name] for name in cells if result.schema.named or name not in kept}
    rows = for_rules(result.schema, own if len(own) >= len(result.schema) else cells, options)
    causes = refusals.causes(result, rows)
    answers = iter(result.predict(rows.drop(index=list(causes))).tolist())
    has_labels = isinstance(result, LabelTrees) or (
        isinstance(result, pyrulex.Diagram) and not result.nodes.classes
    )
    header = list(result.outputs) if has_labels else ["prediction"]
    marked = bool(causes) and options.otherwise is None
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*kept, *map(as_text_cell, header), *["problem"] * marked])
    for number in range(len(rows)):
        answer = [options.otherwise] * len(header) if number in causes else next(answers)
        line = [*(answer if isinstance(answer, list) else [answer]), *[causes.get(number)] * marked]
        writer.writerow([*(cells[name][number] for name in kept), *map(as_text_cell, line)])
    if marked:
        refusals.refuse(causes, len(rows), ". --otherwise says what to put there")


def explain(options: Namespace) -> None:
    """Print the rule behind each row's prediction."""
    result = pyrulex.load(options.rules)
    if result.guarantee.kind == "measured":
        print("These explain the approximate rules, not the model.", file=sys.stderr)
    rows = for_rules(result.schema, read_cells(options.data), options)
    causes = refusals.causes(result, rows)
    rules = result.explain_all(rows.drop(index=list(causes)))
    for number in range(len(rows)):
        print(f"row {number}:", f"no answer: {causes[number]}" if number in causes else next(rules))
    refusals.refuse(causes, len(rows))


def export(options: Namespace) -> None:
    """Write saved rules as code, a table, a picture or a report."""
    _check_destination(options.out, options.rules)
    format = options.format or _format(options.out)
    names = _names(options) if format == "html" else {}
    text = pyrulex.load(options.rules).export(format, **names)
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
        if isinstance(loaded, pyrulex.Network) and loaded.origin is not None:
            raise InputError("the REPL takes a threshold network, or rules saved by extract -o")
        if isinstance(loaded, pyrulex.Scorecard):
            raise InputError(
                "the REPL takes diagrams and trees, not a scorecard. To run it in Prolog, "
                "use: pyrulex export --format prolog"
            )
        # As an argument, a .pl file would be consulted.
        environment["PYRULEX_DIAGRAM" if saved else "PYRULEX_NETWORK"] = str(path)
    library, swipl = engine.library_path(), engine.swipl_path()
    os.execve(
        swipl,
        [swipl, "-q", "-p", f"library={library}", f"{library}/pyrulex/repl.pl"],
        environment,
    )
