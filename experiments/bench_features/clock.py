"""Timing a feature in Python, in the REPL and on the command line."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.measure import cpu_seconds
from pyrulex.cli.audits import NOT_PASSED
from pyrulex.engine import library_path

Cells = dict[tuple[str, str], str]  # by feature and column
INTERFACES = ("Python", "REPL", "command")
ACHIEVED = "achieved in Python"
CODE = ("sql", "python", "prolog", "html", "text")
PICTURES = ("dot", "svg")
PYRULEX = sys.executable, "-m", "pyrulex"


class Clock:
    """The cells of the table for one size. `folder` is for the files that features read."""

    def __init__(self, folder: Path, cpu: bool) -> None:
        self.folder, self.cpu = folder, cpu
        self.cells: Cells = {}
        self._now = cpu_seconds if cpu else time.perf_counter
        self._last = ""

    def __call__(self, name: str, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self._last, start = name, self._now()
        result = function(*args, **options)
        self._record(name, "Python", self._now() - start)
        return result

    def achieved(self, text: str) -> None:
        """Say what the last call got, since the time of one that uses up its limit says little."""
        self.cells[self._last, ACHIEVED] = text

    def command(self, name: str, *arguments: Any) -> None:
        """Time a whole command. A check that does not pass is a result, and no error."""
        start = self._now()
        try:
            _output(*PYRULEX, *arguments)
        except subprocess.CalledProcessError as error:
            if error.returncode != NOT_PASSED:
                raise
        self._record(name, "command", self._now() - start)

    def repl(self, files: list[Path], goals: Mapping[str, str]) -> None:
        """Run goals that share their variables, in which `Files` has the files' names."""
        now = "statistics(cputime, {})" if self.cpu else "get_time({})"
        timed = (
            f"{now.format(f'A{k}')}, once(({goal})), {now.format(f'B{k}')}, "
            f"T{k} is B{k} - A{k}, writeln(T{k})"
            for k, goal in enumerate(goals.values())
        )
        query = ", ".join(["current_prolog_flag(argv, Files)", *timed])
        start = "swipl", "-p", f"library={library_path()}", "-g", "use_module(library(pyrulex))"
        lines = _output(*start, "-g", query, "-t", "halt", "--", *files).split()
        for name, seconds in zip(goals, lines, strict=True):
            self._record(name, "REPL", float(seconds))

    def live_repl(self, name: str, arguments: Sequence[Any], goals: Mapping[str, str]) -> None:
        """Time the start of `pyrulex repl MODEL DATA` as `name`, and then each goal piped into it.

        In a goal, `A` is the audit and `Row` is its first row. A goal that fails or raises an error
        raises a RuntimeError here.
        """
        start, command = self._now(), list(map(str, (*PYRULEX, "repl", *arguments)))
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as repl:
            assert repl.stdin and repl.stdout
            for own, goal in {name: "true", **goals}.items():
                text = json.dumps(f"audit(A), audit_row(A, 0, Row), {goal}")
                run = f"term_string(_Goal, {text}), _Goal"
                caught = f"catch(({run}), _Error, (print_message(error, _Error), fail))."
                print(caught, file=repl.stdin, flush=True)
                if repl.stdout.readline() + repl.stdout.readline() != "true.\n\n":
                    raise RuntimeError(f"the goal did not succeed: {goal}")
                self._record(own, "REPL", self._now() - start)
                start = self._now()

    def _record(self, name: str, interface: str, seconds: float) -> None:
        self.cells[name, interface] = f"{1000 * seconds:,.0f}"


def _output(*command: Any) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, stdin=subprocess.DEVNULL)
