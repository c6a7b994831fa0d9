"""Reproduce the paper. Tables and pictures go to experiments/results/."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import joblib

from experiments.paper.constraints import figure8, figure9
from experiments.paper.figures import figures
from experiments.paper.output import Run
from experiments.paper.perceptrons import sharing, table1
from experiments.paper.training import real_tables, training

EXPERIMENTS = {
    f.__name__: f for f in (table1, figures, figure8, figure9, sharing, training, real_tables)
}


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    parser = argparse.ArgumentParser(prog="python -m experiments.paper", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"some of {', '.join(EXPERIMENTS)}; by default all"
    )
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "results")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trials", type=int, help="random networks for each row")
    parser.add_argument(
        "--sizes", type=int, nargs="+", help="numbers of inputs; for figure9, the layers"
    )
    parser.add_argument("--epochs", type=int, help="for figure8 and training")
    parser.add_argument(
        "--jobs", type=int, default=-1, help="experiments at once (default: all cores)"
    )
    options = vars(parser.parse_args(arguments))
    names = options.pop("names") or list(EXPERIMENTS)
    if unknown := set(names) - EXPERIMENTS.keys():
        parser.error(f"unknown experiment: {', '.join(sorted(unknown))}")
    jobs = options.pop("jobs")
    run = Run(**options)
    run.folder.mkdir(parents=True, exist_ok=True)
    joblib.Parallel(jobs)(joblib.delayed(EXPERIMENTS[name])(run) for name in names)


if __name__ == "__main__":
    main()
