"""Running SWI-Prolog's top level for the user, while Python answers its requests."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pyrulex.engine import terms
from pyrulex.engine.client import library_path, swipl_path
from pyrulex.engine.terms import Term
from pyrulex.errors import InputError, LimitError, UndecidedError

_KINDS = {UndecidedError: "undecided", InputError: "input", LimitError: "limit", Exception: "other"}


def toplevel_command() -> list[str]:
    """Return the command that opens the REPL. Its environment says what to load."""
    library = library_path()
    return [swipl_path(), "-q", "-p", f"library={library}", f"{library}/pyrulex/repl.pl"]


def serve_toplevel(answer: Callable[[Any], Any], environment: Mapping[str, str]) -> int:
    """Open the REPL, reply to each of its requests with `answer(request)`, and wait for its end.

    The requests come through a pipe, as support/audit_channel.pl describes. Ctrl-C stops only the
    answer that is being worked out. Returns the exit code of the REPL.
    """
    (requests, their_requests), (their_replies, replies) = os.pipe(), os.pipe()
    theirs, is_busy = (their_requests, their_replies), False
    pipes = {"PYRULEX_REQUESTS": f"/dev/fd/{theirs[0]}", "PYRULEX_REPLIES": f"/dev/fd/{theirs[1]}"}
    child = subprocess.Popen(toplevel_command(), env={**environment, **pipes}, pass_fds=theirs)
    for descriptor in theirs:
        os.close(descriptor)

    def interrupt(*_: Any) -> None:
        nonlocal is_busy
        if is_busy:
            is_busy = False
            raise KeyboardInterrupt

    def stop_with_child() -> None:
        child.wait()
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    threading.Thread(target=stop_with_child, daemon=True).start()
    try:
        with suppress(BrokenPipeError), open(requests, "rb") as lines, open(replies, "wb") as out:
            for line in lines:
                try:
                    is_busy = True
                    reply = _reply(answer, line)
                    is_busy = False
                except KeyboardInterrupt:
                    reply = "interrupted"
                out.write(f"{reply}\n".encode())
                out.flush()
        return child.wait()
    finally:
        child.terminate()


def _reply(answer: Callable[[Any], Any], request: bytes) -> str:
    """Answer one request, and return the text of `ok(Answer)` or `error(Kind, Message)`."""
    try:
        return terms.write(Term("ok", answer(terms.read(request))))
    except Exception as error:  # also of the model's own library, which must not end the REPL
        kind = next(name for own, name in _KINDS.items() if isinstance(error, own))
        return terms.write(Term("error", kind, str(error) or type(error).__name__))
