"""The commands that extract and use rules. A function's docstring is its help."""

import csv
import sys
from argparse import Namespace

import pyrulex
from pyrulex._util.deadline import time_limit
from pyrulex._util.files import write_atomically
from pyrulex._util.options import positive
from pyrulex.cli import refusals, target
from pyrulex.cli.files import check_destination, file_names, format_of, opened, ranges_of
from pyrulex.cli.rows import column_named, for_rules
from pyrulex.data.table_file import read_cells
from pyrulex.errors import Error, InputError
from pyrulex.results.export.table import as_text_cell
from pyrulex.tree.labels import LabelTrees


def extract(options: Namespace) -> None:
    """Print the rules of a model."""
    check_destination(options.out, options.model, options.data)
    if options.show is not None:
        positive("--show", options.show)
    # Reading the files counts. Proven rules keep their own time, as they must outlast compiling.
    with time_limit(None if options.method == "proven" else options.timeout):
        model, rows, truths, shared = opened(options)
        names = ("order", "max_nodes", "timeout", "max_conditions", "max_depth")
        limits = {name: getattr(options, name) for name in names}
        if options.range:
            if options.method != "proven" or rows is None:
                raise InputError("--range is for --method proven, with a CSV file of rows")
            limits["ranges"] = ranges_of(rows, options)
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
    if format_of(options.out) == "html":
        write_atomically(options.out, result.export("html", **file_names(options)))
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
    check_destination(options.out, options.rules)
    format = options.format or format_of(options.out)
    names = file_names(options) if format == "html" else {}
    text = pyrulex.load(options.rules).export(format, **names)
    if options.out:
        write_atomically(options.out, text)
    else:
        sys.stdout.buffer.write(text.removesuffix("\n").encode() + b"\n")
