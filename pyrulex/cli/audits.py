"""The commands that audit a model: audit, check and repl. A function's docstring is its help."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pyrulex
from pyrulex._util.files import existing, read_json, write_atomically
from pyrulex._util.options import positive
from pyrulex.cli import wording
from pyrulex.cli.files import check_destination, file_names, format_of, opened, ranges_of
from pyrulex.cli.rows import column_named
from pyrulex.engine.toplevel import serve_toplevel, toplevel_command
from pyrulex.errors import InputError
from pyrulex.models.readers.load import open_model
from pyrulex.results.export.report.page import About

NOT_PASSED = 4  # the exit code of `audit --strict`, and of `check`


def _audit_arguments(options: Namespace) -> tuple[Any, Any, dict[str, Any]]:
    """Read the files that the options name; return the model, the rows and `audit`'s options."""
    model, rows, _, shared = opened(options)
    own = {"ranges": ranges_of(rows, options), "favourable": options.favourable}
    return model, rows, shared | own | {"id_column": options.id and column_named(rows, options.id)}


def audit(options: Namespace) -> int:
    """Prove or refute claims about a model, explain its answers, and write a report."""
    from pyrulex.auditing.findings import Explained
    from pyrulex.auditing.review import PARTS, SECONDS
    from pyrulex.cli import questions  # which brings in numba

    check_destination(options.out, options.model, options.data, options.compare)
    if (format := format_of(options.out)) not in ("html", "text", "csv"):
        raise InputError(f"an audit writes an .html, a .txt or a .csv file; found {options.out}")
    if options.strict and not questions.has_claims(options):
        raise InputError("--strict needs a --claim, --independent or --monotone to judge")
    if format == "csv" and not options.explain:
        raise InputError("a .csv file has the reasons of the rows that --explain names")
    seconds = SECONDS if options.report_time is None else options.report_time
    positive("--report-time", seconds)
    model, rows, shared = _audit_arguments(options)
    audited = pyrulex.audit(model, rows, **shared)
    answers, found = questions.read(audited, rows, options).put_to(audited), []
    print(wording.wrapped(f"{audited}\n{audited.prover.data.numbering}"), flush=True)
    for finding in answers:
        if format != "csv" or not isinstance(finding, Explained):
            print(f"\n{wording.worded(finding)}", flush=True)
        found.append(finding)
    if format == "csv":
        write_atomically(options.out, questions.as_csv(found))
    elif options.out:
        review = audited._review(found, [p for p in PARTS if p not in options.skip], seconds)
        text = review.html(About(**file_names(options))) if format == "html" else review.text()
        write_atomically(options.out, text)
    if options.out or questions.asks_nothing(options):
        print(f"\nWrote {options.out}." if options.out else f"\n{wording.HINT}")
    verdicts = [own.verdict for own in found if not isinstance(own, Explained)]
    if options.strict and (failed := sum(not verdict for verdict in verdicts)):
        print(f"pyrulex: not proven: {failed} of {len(verdicts)} claims", file=sys.stderr)
        return NOT_PASSED
    return 0


def check(options: Namespace) -> int:
    """Run a policy's checks on a model. The exit code is 4 if one fails."""
    from pyrulex.auditing.policy import reading, results

    for out in options.out:
        check_destination(out, options.model, options.data, options.policy, options.against)
        results.format_of(out)
    reading.read_policy(options.policy)  # so that a mistake shows before the files are read
    old = options.against and open_model(options.against, options.allow_pickle)
    model, rows, shared = _audit_arguments(options)
    found = pyrulex.check(model, rows, options.policy, old, **shared)
    for out in options.out:
        found.save(out, **file_names(options))
    print(wording.wrapped(str(found)))
    return 0 if found.passed else NOT_PASSED


def repl(options: Namespace) -> int:
    """Open SWI-Prolog on a live audit of a model, or with a network or saved rules loaded."""
    environment = dict(os.environ)
    if options.consult:
        environment["PYRULEX_CONSULT"] = str(existing(options.consult).resolve())
    if options.data:
        from pyrulex.auditing.prolog_questions import PrologQuestions

        if options.data == "-":
            raise InputError("the REPL reads goals from standard input, so DATA must be a file")
        model, rows, shared = _audit_arguments(options)
        return serve_toplevel(
            PrologQuestions(pyrulex.audit(model, rows, **shared)).answer, environment
        )
    if options.model:
        environment |= _to_load(existing(options.model))
    command = toplevel_command()
    os.execve(command[0], command, environment)


def _to_load(path: Path) -> dict[str, str]:
    """Check that a file holds a saved diagram, a tree or a threshold network, for the REPL.

    Return {environment variable: path}, which tells SWI-Prolog to load it.
    """
    document = read_json(path) if path.suffix.lower() == ".json" else {}
    saved = isinstance(document, dict) and "format" in document
    loaded = pyrulex.load(path) if saved else pyrulex.load_network(path)
    if isinstance(loaded, pyrulex.Network) and loaded.origin is not None:
        raise InputError(
            "without data, the REPL takes a threshold network, or rules saved by extract -o"
        )
    if isinstance(loaded, pyrulex.Scorecard):
        raise InputError(
            "the REPL takes diagrams and trees, not a scorecard. To run it in Prolog, "
            "use: pyrulex export --format prolog"
        )
    # As an argument, a .pl file would be consulted.
    return {"PYRULEX_DIAGRAM" if saved else "PYRULEX_NETWORK": str(path)}
