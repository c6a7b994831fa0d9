"""Put faults into copies of pyrulex, one at a time, and check that random questions catch each.

A fault counts as caught at a seed only if the unchanged package passes that seed. The exit status
is 1 if a fault is missed, or if its change no longer applies to the source.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.random_questions.trial import FAILURES, REFUSED, Record, run_trial

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Fault:
    """In the file at `path`, `old` becomes `new`. `model` is the kind of model to ask about."""

    path: str
    old: str
    new: str
    model: str

    def applied(self) -> str:
        """The file's text with the fault."""
        text = (ROOT / self.path).read_text()
        if text.count(self.old) != 1:
            raise LookupError(
                f"{self.path} has {self.old!r} {text.count(self.old)} times, not once"
            )
        return text.replace(self.old, self.new)


FAULTS = {
    "scaler-sign": Fault(
        "pyrulex/models/readers/sklearn_steps.py",
        "_linear(column, np.add, -step.center_[j])",
        "_linear(column, np.add, step.center_[j])",
        "pipeline",
    ),
    "bin-side": Fault(
        "pyrulex/models/readers/sklearn_steps.py",
        "x > step.threshold",
        "x >= step.threshold",
        "pipeline",
    ),
    "case-folded": Fault(
        "pyrulex/models/spellings.py",
        'apart = ("case",) * (',
        'apart = ("case",) * 0 * (',
        "pipeline",
    ),
    "relu-upper-line": Fault(
        "pyrulex/prover/kernel/activations/relu.py",
        "offset = (leak - 1) * low",
        "offset = 0.5 * (leak - 1) * low",
        "network",
    ),
    "box-cut": Fault(
        "pyrulex/prover/kernel/region.py",
        "(np.ceil(low), np.floor(high))",
        "(np.ceil(low), np.floor(high - 0.5))",
        "network",
    ),
    "no-allowance": Fault(
        "pyrulex/prover/layers.py",
        "errors = relative * sizes + absolute * reads[:, None]",
        "errors, constant_error = 0 * sizes, 0 * constant_error",
        "onnx_graph",
    ),
}


def _problems(seed: int, model: str) -> list[Record]:
    """A refusal counts too: it is how pyrulex reports that its copy differs from the model."""
    records = run_trial(seed, model=model).records
    return [record for record in records if record.outcome in (*FAILURES, REFUSED)]


def _search(model: str, seeds: range, result: Path) -> None:
    """In a faulty copy: save the first seed that has a problem, with that problem."""
    for seed in seeds:
        if problems := _problems(seed, model):
            result.write_bytes(pickle.dumps((seed, problems[0])))
            return


def catch(fault: Fault, models: int) -> tuple[int, Record] | None:
    """The first of so many seeds that shows the fault, and how; None if none does."""
    with TemporaryDirectory() as name:
        copy, first = Path(name), 0
        for folder in ("pyrulex", "prolog", "experiments"):
            ignored = shutil.ignore_patterns("cases", "*.png")
            shutil.copytree(ROOT / folder, copy / folder, ignore=ignored)
        (copy / fault.path).write_text(fault.applied())
        # Running a changed kernel as plain Python is quicker than compiling it again.
        plain = {"NUMBA_DISABLE_JIT": "1"} if "kernel" in fault.path else {}
        environment = os.environ | {"PYTHONPATH": name} | plain
        while True:
            result = copy / f"from_{first}.pickle"
            search = ["--search", fault.model, str(first), str(models), str(result)]
            command = [sys.executable, "-m", f"{__package__}.faults", *search]
            subprocess.run(command, cwd=copy, env=environment, check=True)
            if not result.exists():
                return None
            seed, record = pickle.loads(result.read_bytes())
            if not _problems(seed, fault.model):
                return seed, record
            first = seed + 1


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(FAULTS), default=list(FAULTS))
    parser.add_argument("--models", type=int, default=150, help="the most to try for each fault")
    parser.add_argument("--search", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.search:
        model, first, end, result = options.search
        _search(model, range(int(first), int(end)), Path(result))
        return 0
    for name in options.only:
        FAULTS[name].applied()
    missed = 0
    for name in options.only:
        if caught := catch(FAULTS[name], options.models):
            seed, record = caught
            how = f"{record.outcome}, {record.question}: {record.cause:.200}"
            print(f"{name}: caught at seed {seed}: {how}", flush=True)
        else:
            missed += 1
            print(f"{name}: MISSED by {options.models} models", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
