"""Sending requests to the Prolog worker, one at a time. Interrupting a request kills the worker."""

import atexit
import os
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from pyrulex._util.deadline import check_time, seconds_left, time_limit, time_up
from pyrulex._util.progress import Progress
from pyrulex.engine import terms
from pyrulex.errors import EngineError, InputError, LimitError


class Forgotten(EngineError):
    """The worker no longer holds a diagram that it was asked about."""


class Unsatisfiable(InputError):
    """No input satisfies the constraint."""


_ERRORS = {
    "unsatisfiable": Unsatisfiable,
    "input": InputError,
    "limit": LimitError,
    "missing": Forgotten,
    "engine": EngineError,
}


def library_path() -> Path:
    """Return the folder of library(pyrulex): in the package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "prolog"
    return inside if inside.is_dir() else package.parent / "prolog"


def swipl_path() -> str:
    """Find SWI-Prolog on the PATH, or else where `make` installs it in a checkout."""
    local = library_path().parent / ".tools" / "bin"
    found = shutil.which("swipl") or shutil.which("swipl", path=local)
    if found is None:
        raise EngineError(
            "SWI-Prolog (swipl) is not on the PATH. Install it with "
            "`sudo apt-get install swi-prolog-nox`, `brew install swi-prolog` "
            "or `conda install -c conda-forge swi-prolog`."
        )
    return found


class _Worker:
    """A child process that runs worker.py, and the pipes to it."""

    def __init__(self) -> None:
        environment = os.environ | {
            "PATH": os.pathsep.join([os.path.dirname(swipl_path()), os.environ.get("PATH", "")]),
            "LC_ALL": "C.UTF-8",
            "XDG_CONFIG_HOME": os.devnull,  # keeps the user's init.pl out
        }
        script = Path(__file__).with_name("worker.py")
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", script, library_path() / "pyrulex" / "bridge.pl"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
            env=environment,
        )
        self.unread = bytearray()

    def exchange(self, request: bytes, progress: Progress | None) -> Any:
        """Send a request to the Prolog process, wait for the reply, and return it parsed.

        `progress`, if given, is called with each progress report that comes before the reply.
        """
        unsent = memoryview(request)
        try:
            while unsent and seconds_left() > 0:
                unsent = unsent[self.process.stdin.write(unsent) :]
        except BrokenPipeError:
            raise self._died() from None
        while line := self._line():
            reply = terms.read(line)
            if reply.name != "progress":
                return reply
            if progress:
                progress(*reply.args)
        raise time_up(
            ". Try a constraint that admits fewer inputs, "
            "such as at_most or within, or a smaller network."
        )

    def _line(self) -> bytes | None:
        """Read the next line from the Prolog process, or return None if the time runs out first."""
        poller = select.poll()
        poller.register(self.process.stdout, select.POLLIN)
        searched = 0
        while (end := self.unread.find(b"\n", searched)) < 0:
            searched = len(self.unread)
            if not poller.poll(min(max(0, seconds_left()), 2e6) * 1e3):
                return None
            chunk = self.process.stdout.read(1 << 16)
            if not chunk:
                raise self._died()
            self.unread += chunk
        line = bytes(self.unread[:end])
        del self.unread[: end + 1]
        return line

    def _died(self) -> EngineError:
        status = self.process.wait()
        self.log.seek(0)
        log_tail = " ".join(self.log.read()[-600:].decode(errors="replace").split())
        return EngineError(f"the Prolog process ended with status {status}. {log_tail}".strip())

    def close(self) -> None:
        for stream in (self.process.stdin, self.process.stdout, self.log):
            stream.close()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.close()


_lock = threading.Lock()
_worker: _Worker | None = None
_spares: list[_Worker] = []  # idle workers left over from closed pools
_in_use: set[_Worker] = set()  # the workers that pools are using


def call(
    request: terms.Term, timeout: float | None = None, progress: Progress | None = None
) -> Any:
    """Send one request to the shared Prolog process, which starts when it is first needed.

    Args:
        request: a request of prolog/pyrulex/bridge.pl.
        timeout: the most seconds to wait. An enclosing `time_limit` applies too.
        progress: a function that gets the worker's reports of (what, count).

    Returns:
        The request's result, as Python values and Terms.
    """
    global _worker
    with time_limit(timeout), _locked(_lock):
        text = terms.write(request).encode() + b"\n"
        check_time()
        if _worker is not None and _worker.process.poll() is not None:
            _stop()
        if _worker is None:
            _worker = _Worker()
        try:
            reply = _worker.exchange(text, progress)
        except BaseException:
            _stop()
            raise
    return _result(reply)


@contextmanager
def _locked(lock: threading.Lock) -> Iterator[None]:
    """Hold `lock` in a `with` block. Raise TimeUp if the time limit ends while waiting for it."""
    while not lock.acquire(timeout=min(check_time() or 1, 1)):
        pass
    try:
        yield
    finally:
        lock.release()


def _result(reply: terms.Term) -> Any:
    if reply.name == "error":
        kind, message = reply.args
        raise _ERRORS[kind](message)
    return reply.args[0]


class WorkerPool:
    """Extra workers, so that threads can make requests side by side. They keep no diagrams.

    Leaving the `with` block kills the pool's running requests. A pickled pool becomes a new,
    empty one, so that each process has its own workers.
    """

    REUSE_SECONDS = 1.0  # after a longer request, a worker may hold too much memory to be kept

    def __init__(self, size: int = 0) -> None:
        """Make a pool of Prolog processes, with `size` started now and more on demand."""
        self.lock, self.closed = threading.Lock(), False
        self.busy: set[_Worker] = set()
        _spares.extend(_Worker() for _ in range(size - len(_spares)))

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPool, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.closed = True
            for worker in self.busy:
                worker.process.kill()

    def call(
        self, request: terms.Term, timeout: float | None = None, progress: Progress | None = None
    ) -> Any:
        """Send a request to an idle Prolog process of this pool, and return its result.

        `timeout` is in seconds, and `progress` gets the process's reports of (what, count).
        """
        with time_limit(timeout):
            text, worker = terms.write(request).encode() + b"\n", self._take_worker()
            start, keep = time.monotonic(), False
            try:
                reply = worker.exchange(text, progress)
                keep = time.monotonic() - start < self.REUSE_SECONDS
            finally:
                with self.lock:
                    self.busy.remove(worker)
                    keep &= not self.closed
                _in_use.discard(worker)
                if keep:
                    _spares.append(worker)
                else:
                    worker.kill()
        return _result(reply)

    def _take_worker(self) -> _Worker:
        with self.lock:
            if self.closed:
                raise EngineError("the work has been called off")
            worker = None
            with suppress(IndexError):
                while (worker := _spares.pop()).process.poll() is not None:
                    worker.close()
                    worker = None
            worker = worker or _Worker()
            self.busy.add(worker)
            _in_use.add(worker)
            return worker


@atexit.register
def _stop_spares() -> None:
    while _spares:
        _spares.pop().kill()


@atexit.register
def _stop() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker is not None:
        worker.kill()


def _forget_workers() -> None:
    """Make a forked child forget its parent's Prolog processes, and close its pipes to them."""
    global _lock, _worker
    for worker in filter(None, [_worker, *_spares, *_in_use]):
        worker.close()
        worker.process.returncode = 0  # not this process's child to wait for
    _spares.clear()
    _in_use.clear()
    _lock, _worker = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_workers)
