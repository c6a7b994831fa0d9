"""The command line."""

import argparse
import os
import sys
from collections.abc import Sequence

import pyrulex
from pyrulex.table_file import read_table


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    parser = argparse.ArgumentParser(prog="pyrulex", description=pyrulex.__doc__)
    extract = parser.add_subparsers(required=True).add_parser("extract", help="print the rules")
    extract.add_argument("model", help="a network file")
    extract.add_argument("data", nargs="?", help="a CSV file of rows")
    extract.add_argument("--target", help="the column of labels")
    extract.add_argument("--encoder", choices=["one-hot"])
    extract.add_argument("--constraint", help="which inputs are valid")
    extract.add_argument("--order", choices=["auto", "given"], default="auto")
    extract.add_argument("--verify", action="store_true", help="cross-check with pyeda")
    options = parser.parse_args(arguments)
    try:
        rows = read_table(options.data) if options.data else None
        labels = (
            sorted(set(rows.pop(options.target))) if options.target and rows is not None else None
        )
        diagram = pyrulex.extract(
            options.model,
            rows,
            constraint=options.constraint,
            encoder=options.encoder,
            class_names=labels,
            order=options.order,
        )
        print(diagram)
        if options.verify:
            print(verification := diagram.verify())
            return 0 if verification else 1
    except pyrulex.Error as error:
        print(f"pyrulex: {error}", file=sys.stderr)
        return 1
    return 0
