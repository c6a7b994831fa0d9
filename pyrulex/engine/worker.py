"""The process that hosts SWI-Prolog. It runs as a script, so that it starts without NumPy.

Each request is a line on standard input, and each reply or progress report a line on the
descriptor that was standard output.
"""

import ctypes
import json
import os
import queue
import signal
import sys
import threading
from typing import Any


def listen(requests: "queue.SimpleQueue[bytes]") -> None:
    """Put each line of standard input on the queue `requests`, and exit the process at its end.

    So Prolog stops, even in the middle of a query, once the parent process closes the pipe.
    """
    for line in os.fdopen(os.dup(0), "rb"):  # Python's exit would wait for the lock of sys.stdin
        requests.put(line)
    os._exit(0)


def main(bridge: str) -> None:
    """Load the Prolog file `bridge`, and answer requests until standard input ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(requests,), daemon=True).start()

    from pyswip import core, registerForeign

    def send(line: bytes) -> None:
        replies.writelines([line, b"\n"])
        replies.flush()

    def send_progress(what: Any, count: int) -> None:
        send(json.dumps({"progress": [str(what), count]}).encode())

    def run(module: bytes, name: bytes, text: bytes, arity: int) -> bytes:
        """Call the Prolog predicate `module:name/arity` with `text` as its first argument.

        Return the text that it binds to its last argument. If the call fails, exit the process.
        """
        frame = core.PL_open_foreign_frame()
        args = core.PL_new_term_refs(arity)
        core.PL_put_chars(args, core.PL_STRING | core.REP_UTF8, len(text), text)
        predicate = core.PL_predicate(name, arity, module)
        result = ctypes.c_char_p()
        flags = core.CVT_STRING | core.REP_UTF8 | core.BUF_DISCARDABLE
        if not (
            core.PL_call_predicate(None, core.PL_Q_NORMAL, predicate, args)
            and core.PL_get_chars(args + arity - 1, ctypes.byref(result), flags)
        ):
            sys.exit(f"{name.decode()} failed in SWI-Prolog")
        reply = result.value or b""
        core.PL_discard_foreign_frame(frame)
        return reply

    registerForeign(send_progress, arity=2)
    run(b"user", b"use_module", bridge.encode(), 1)
    run(b"pyrulex_bridge", b"check_load", b"", 1)
    while True:
        with core.PL_STRINGS_MARK():  # or text that was converted is never freed
            send(run(b"pyrulex_bridge", b"serve", requests.get(), 2))


if __name__ == "__main__":
    main(sys.argv[1])
