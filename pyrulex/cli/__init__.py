"""The command line: results on standard output, progress and one-line errors on standard error."""

import os
import sys
from collections.abc import Sequence

from pyrulex._util.progress import quiet_if_asked
from pyrulex.cli.arguments import parser
from pyrulex.errors import Error, InputError, LimitError


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _flush() -> None:
    """Flush standard output, and redirect it to the null device if that raises an OSError.

    Otherwise Python would try to flush it again at exit, and exit with the code 120.
    """
    try:
        sys.stdout.flush()
    except OSError:
        _silence(sys.stdout.fileno())
        raise


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command with these arguments, by default the program's, and return the exit code.

    It is 0 for success, 1 for a failure, 2 for bad input, 3 for a limit, 4 for a check that does
    not pass, and 130 after Ctrl-C.
    """
    try:
        try:
            options = parser().parse_args(arguments)
            with quiet_if_asked(not getattr(options, "quiet", False)):
                code = options.command(options)
        finally:
            _flush()
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        print("pyrulex: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        cause = (
            str(error) if isinstance(error, Error | OSError) else f"{type(error).__name__}: {error}"
        )
        print("pyrulex:", *cause.split(), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3 if isinstance(error, LimitError) else 1
    return code or 0


def run() -> None:
    """Run the `pyrulex` program, and exit with its exit code.

    Except for the REPL, what libraries write straight to file descriptor 2, such as TensorFlow's
    logs, is discarded.
    """
    if sys.argv[1:2] != ["repl"]:
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        _silence(2)
    # Under PYTHONUNBUFFERED, Python's own stream ignores a write that stops halfway.
    encoding, errors = sys.stdout.encoding, sys.stdout.errors
    sys.stdout = open(1, "w", encoding=encoding, errors=errors, closefd=False)  # noqa: SIM115
    sys.exit(main())
