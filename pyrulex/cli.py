"""The command line."""

import argparse
import sys
from collections.abc import Sequence

import pyrulex


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pyrulex", description=pyrulex.__doc__)
    extract = parser.add_subparsers(required=True).add_parser("extract", help="print the rules")
    extract.add_argument("model", help="a threshold network, as JSON or Prolog facts")
    extract.add_argument("--constraint", help="which inputs are valid")
    extract.add_argument("--order", choices=["auto", "given"], default="auto")
    extract.add_argument("--verify", action="store_true", help="cross-check with pyeda")
    options = parser.parse_args(arguments)
    try:
        diagram = pyrulex.extract_bdd(options.model, options.constraint, options.order)
        print(diagram)
        if options.verify:
            print(verification := diagram.verify())
            return 0 if verification else 1
    except pyrulex.Error as error:
        print(f"pyrulex: {error}", file=sys.stderr)
        return 1
    return 0
