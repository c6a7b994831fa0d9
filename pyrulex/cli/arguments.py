"""The commands and their options."""

import argparse
from typing import Any, NoReturn

from pyrulex.cli import audits, commands
from pyrulex.extraction import METHODS, SPLITS
from pyrulex.models.encoders import NAMED
from pyrulex.models.reading import OUTPUTS
from pyrulex.results.export import FORMATS
from pyrulex.results.rule import SHOWN

_EXAMPLES = """\
examples:
  pyrulex audit adult.onnx adult.csv --target income --explain 0 --independent sex
  pyrulex audit adult.onnx adult.csv --target income -o report.html
  pyrulex check adult.onnx adult.csv adult.toml --target income -o results.xml
  pyrulex repl adult.onnx adult.csv --target income
  pyrulex extract votes.json
  pyrulex extract mushroom.keras mushroom.csv --target edibility --encoder one-hot \\
          --constraint observed -o rules.json
  pyrulex predict rules.json rows.csv
  pyrulex export rules.json --format html -o report.html

exit codes: 0 done, 1 failed, 2 bad input, 3 past a limit, 4 not passed (check,
            audit --strict), 130 interrupted
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("pyrulex", version("pyrulex"))
        parser.exit()


def _repeatable(add: Any, flag: str, metavar: Any, meaning: str, **more: Any) -> None:
    """Add a command-line option that may be repeated, and whose values form a list.

    `add` is a parser's `add_argument`, `meaning` the help text, and `more` further arguments.
    """
    add(flag, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable", **more)


def _output_option(add: Any, meaning: str) -> None:
    add("-o", "--out", "--output", metavar="FILE", help=meaning)


def _table_options(add: Any) -> None:
    _repeatable(add, "--missing", "TEXT", "a cell that marks a gap, such as '?'")
    add("--date-format", metavar="FORM", help="how to read ambiguous dates, such as %%d/%%m/%%Y")


def _model_options(add: Any, **model: Any) -> None:
    """Add the options on how to read a model and its rows, and on which inputs are valid.

    `add` is a parser's `add_argument`, and `model` has further arguments for the model's file.
    """
    add("model", help="a .keras, .h5, .onnx, .skops, .json or .pl file", **model)
    _repeatable(
        add,
        "--target",
        "COLUMN",
        "a column of true labels, which is no feature and names the classes",
    )
    _table_options(add)
    _repeatable(add, "--text", "COLUMN", "a column that stays text, whatever it looks like")
    add(
        "--encoder",
        choices=NAMED,
        help="the model takes every column one-hot, values sorted; or the text, as get_dummies",
    )
    add(
        "--threshold",
        type=float,
        metavar="P",
        help="the probability from which the second of two classes is the answer",
    )
    add(
        "--other-categories",
        action="store_true",
        help="also count categories that the rows lack as valid",
    )
    add(
        "--class-names",
        nargs="+",
        metavar="NAME",
        help="in the model's order (default: the target's, sorted)",
    )
    add("--model-output", choices=OUTPUTS, help="what the model's output is, where it does not say")
    _repeatable(add, "--constraint", "TEXT", 'which inputs are valid, or "observed"')
    add(
        "--no-groups",
        dest="groups",
        action="store_false",
        help="let 0/1 columns vary freely, even where the rows show a one-hot group",
    )
    add("--jobs", type=int, default=1, metavar="N", help="cores to use; -1 for all")
    add("--allow-pickle", action="store_true", help="open a pickled model, which runs code from it")
    add("-q", "--quiet", action="store_true", help="show no progress")


def _range_option(add: Any, meaning: str) -> None:
    _repeatable(add, "--range", ("FEATURE", "LOW", "HIGH"), meaning, nargs=3)


def _audited_options(add: Any, **files: Any) -> None:
    """Add the model, the data, and the options that all commands on an audit share."""
    _range_option(add, "replace the range in the rows")
    add("--favourable", metavar="LABEL", help="the label that people want, to say who gains")
    add("--id", metavar="COLUMN", help="a column that names the rows, and is no feature")
    _model_options(add, **files)
    add("data", help="a CSV file of rows, or - for standard input", **files)


def _check_options(add: Any) -> None:
    add("--against", metavar="OLD", help="the old model, whose results are shown too")
    meaning = "write the results as .xml (JUnit), .json, .html or .txt; repeatable"
    add("-o", "--out", "--output", action="append", default=[], metavar="FILE", help=meaning)
    _audited_options(add)
    add("policy", help="a TOML file of checks")


def _audit_options(add: Any) -> None:
    _repeatable(
        add, "--explain", "ROW", "the reason and counterfactual of a row, from 0; or 0-99, or all"
    )
    _repeatable(add, "--claim", "TEXT", "prove or refute a claim, such as 'age < 25 -> no'")
    _repeatable(
        add,
        "--independent",
        "FEATURE",
        "the claim that it alone never changes the answer; or several, as sex,race",
    )
    _repeatable(
        add,
        "--exchange",
        ("FEATURE", "VALUE", "VALUE"),
        "the claim that exchanging these values, all at once, never changes the answer",
        nargs=3,
    )
    for flag, amount in (("--monotone", "more"), ("--monotone-falling", "less")):
        meaning = f"the claim that {amount} of it never loses the label, or lowers a regression"
        _repeatable(add, flag, ("FEATURE", "LABEL"), meaning, nargs="+")
    add("--where", metavar="TEXT", help="what the inputs of those claims, and of --compare, meet")
    add("--compare", metavar="MODEL", help="the claim that this other model gives the same answer")
    _repeatable(add, "--fixed", "FEATURE", "a feature that counterfactuals must keep")
    add("--to", metavar="LABEL", help="what counterfactuals must get; or such as 'p(grant) >= 0.6'")
    add(
        "--new-row", metavar="TEXT", help="what counterfactuals must meet, such as 'age >= row.age'"
    )
    _repeatable(
        add, "--cost", ("FEATURE", "FACTOR"), "how much harder it is to change than others", nargs=2
    )
    add("--timeout", type=float, metavar="SECONDS", help="the time for each question (default: 5)")
    add("--strict", action="store_true", help="exit with 4 if a claim is not proven")
    _output_option(add, "write a report, as .html or .txt; or the rows of --explain, as .csv")
    parts = ("features", "scorecard", "rules")
    _repeatable(
        add, "--skip", "PART", f"leave out of the report: {', '.join(parts)}", choices=parts
    )
    add(
        "--report-time",
        type=float,
        metavar="SECONDS",
        help="the time for those parts (default: 60)",
    )
    _audited_options(add)


def _extract_options(add: Any) -> None:
    _model_options(add)
    add(
        "data",
        nargs="?",
        help="a CSV file of rows, or - for standard input; a threshold network needs none",
    )
    _output_option(
        add, "save the rules, for the other commands; to an .html file, write their report"
    )
    add("--method", choices=METHODS, default="auto", help="default: exact if possible, else distil")
    add("--max-rules", type=int, metavar="N", help="the most rules (proven: 20, distil: 32)")
    add(
        "--max-conditions",
        type=int,
        metavar="N",
        help="the most conditions to read (scorecard: 40); auto then gives the most faithful form",
    )
    add("--max-depth", type=int, metavar="N", help="the most tests on a path of a tree")
    add(
        "--splits",
        choices=SPLITS,
        default="axis",
        help="features in each test: one, up to three, or all",
    )
    add("--order", choices=["auto", "given"], help="the variable order of an exact result")
    add(
        "--max-nodes", type=int, metavar="N", help="give up on an exact result beyond so many nodes"
    )
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the time for the whole command (default: no limit, but 60 for proven rules)",
    )
    _range_option(add, "for proven rules, replace the range in the rows")
    add("--label", metavar="LABEL", help="for proven rules, find only those that give this answer")
    _repeatable(add, "--without", "FEATURE", "a feature that no proven rule may name")
    add("--max-length", type=int, metavar="N", help="the most conditions in a proven rule")
    add("--verify", action="store_true", help="cross-check an exact or proven result with pyeda")
    add("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")
    add("--show", type=int, metavar="N", help=f"the most rules to print (default: {SHOWN})")


def parser() -> argparse.ArgumentParser:
    """Build the argument parser. It sets `command` to the function of the chosen command."""
    top = _Parser(
        prog="pyrulex",
        description="Turn a trained neural network into rules that a person can read and trust.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any) -> Any:
        own = subparsers.add_parser(
            function.__name__, help=function.__doc__, description=function.__doc__
        )
        own.set_defaults(command=function)
        return own.add_argument

    _audit_options(command(audits.audit))
    _check_options(command(audits.check))
    _extract_options(command(commands.extract))
    for function in (commands.predict, commands.explain):
        add = command(function)
        add("rules", help="a file saved by extract -o")
        add("data", help="a CSV file of rows, or - for standard input")
        _table_options(add)
        if function is commands.predict:
            _repeatable(add, "--keep", "COLUMN", "copy this column, such as an id, to the output")
            add(
                "--otherwise",
                metavar="VALUE",
                help="what to print for a row that the rules do not answer",
            )
    add = command(commands.export)
    add("rules", help="a file saved by extract -o")
    add("-f", "--format", choices=list(FORMATS), help="default: by the name of -o, or else text")
    _output_option(add, "write here, not to standard output")
    add("--model", metavar="NAME", help="what a report calls the model")
    add("--data", metavar="NAME", help="what a report calls the data")
    _repeatable(add, "--target", "NAME", "what a report calls the target")
    add = command(audits.repl)
    add(
        "--consult",
        metavar="FILE",
        help="a Prolog file of your own facts and concepts to run first",
    )
    _audited_options(add, nargs="?")
    return top
