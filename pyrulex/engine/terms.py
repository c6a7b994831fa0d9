"""Writing Python values as Prolog text, and reading the engine's JSON replies."""

import json
from typing import Any

import numpy as np


class Term:
    """A compound Prolog term, `name(args...)`.

    Among the arguments, a string stands for an atom, and an integer array for bulk/2 of bridge.pl.
    """

    def __init__(self, name: str, *args: Any) -> None:
        self.name = name
        self.args = args


def atom(text: str) -> str:
    """Quote any text as a Prolog atom on one line."""
    if not text.isprintable() or "'" in text or "\\" in text:
        text = "".join(map(_escaped, text))
    return f"'{text}'"


def _escaped(character: str) -> str:
    if character in "'\\":
        return "\\" + character
    return character if character.isprintable() else f"\\x{ord(character):x}\\"


def write(value: Any) -> str:
    """Write a string, number, bool, integer array, Term or list of these as Prolog text."""
    match value:
        case str():
            return atom(value)
        case bool():
            return "true" if value else "false"
        case int():
            return repr(value) if value.bit_length() < 64 else hex(value)
        case float():
            return repr(float(value))
        case np.ndarray():
            pieces = np.split(value, range(4096, len(value), 4096))
            texts = ",".join(f'"{piece.tolist()}"' for piece in pieces)
            return f"bulk({len(value)},[{texts}])"
        case Term():
            return f"{atom(value.name)}({','.join(map(write, value.args))})"
    return f"[{','.join(map(write, value))}]"


def read(reply: bytes) -> Any:
    """Parse one line of JSON that the Prolog process sent into Python values.

    An object {name: arguments} becomes a compound Term, and {"hex": [digits]} a large integer.
    """
    return json.loads(reply, object_hook=_term)


def _term(pairs: dict[str, list[Any]]) -> Term | int:
    ((name, args),) = pairs.items()
    return int(args[0], 16) if name == "hex" else Term(name, *args)
