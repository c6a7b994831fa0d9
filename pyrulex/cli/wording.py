"""An audit's findings as text for a terminal."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from pyrulex.cli.findings import Claim, Explained, Finding, Independence, Monotony
from pyrulex.constraints import word
from pyrulex.data.values import is_gap
from pyrulex.rules.answers import Counterfactual, Verdict

WIDTH = 100
HINT = "Ask your own questions with --explain, --claim, --independent and --monotone."
_BETWEEN_PHRASES = re.compile(r"(?<=[,.:;]) | (?=and |then |-> )")


def wrapped(text: str, indent: str = "") -> str:
    """Each line, broken to the width between phrases, and within one only if it is too long."""
    lines = []
    for paragraph in text.splitlines():
        start = indent + paragraph[: len(paragraph) - len(paragraph.lstrip())]
        hanging = start + "    "
        first, *others = [
            piece
            for phrase in _BETWEEN_PHRASES.split(paragraph.strip())
            for piece in textwrap.wrap(phrase, WIDTH - len(hanging), break_on_hyphens=False)
        ] or [""]
        lines.append(start + first)
        for piece in others:
            if len(lines[-1]) + len(piece) < WIDTH:
                lines[-1] += f" {piece}"
            else:
                lines.append(hanging + piece)
    return "\n".join(lines)


def worded(finding: Finding) -> str:
    """A heading with the question, and the answer indented below it."""
    heading, *body = _lines(finding)
    return "\n".join([wrapped(heading), *(wrapped(line, "  ") for line in body)])


def _lines(finding: Finding) -> Iterator[str]:
    match finding:
        case Explained():
            yield from _explained(finding)
        case Claim(text, verdict):
            yield " ".join(["Claim:", *map(str.strip, text.splitlines())])
            yield _verdict(verdict)
        case Independence(feature, verdict, affected, total):
            yield f"Claim: {word(feature)} alone never changes the answer"
            yield _verdict(verdict)
            if verdict.status == "refuted":
                share = f"{len(affected):,} of the {total:,} rows ({len(affected) / total:.1%})"
                example = f", such as row {affected[0]}" if affected else ""
                yield f"That happens on {share}{example}."
        case Monotony(feature, label, rising, verdict):
            harm = "lowers the answer" if label is None else f"turns {label} into another answer"
            yield f"Claim: {'more' if rising else 'less'} {word(feature)} never {harm}"
            yield _verdict(verdict)


def _verdict(verdict: Verdict) -> str:
    if verdict.status == "undecided":
        return "Undecided: neither proven nor refuted. A longer --timeout may settle it."
    return f"{verdict.status.capitalize()}. It {verdict}."


def _value(value: Any) -> str:
    return "<missing>" if is_gap(value) else word(value)


def _explained(found: Explained) -> Iterator[str]:
    reason, nearest = found.reason, found.counterfactual
    cells = ", ".join(f"{word(name)} = {_value(value)}" for name, value in found.row.items())
    yield f"Row {found.number}: {cells}"
    doubt = "" if reason.minimal else ", perhaps not minimal"
    yield f"Proven reason ({reason.evidence}{doubt}): {reason}"
    goal = "another answer" if found.to is None else found.to
    keeping = f", keeping {', '.join(map(word, found.fixed))}" if found.fixed else ""
    if not found.sought:
        yield "For the nearest change, say what to reach with --to, such as 'y0 >= 300'."
    elif isinstance(nearest, Counterfactual):
        changes = ", ".join(
            f"{word(name)} from {_value(found.row[name])} to {_value(value)}"
            for name, value in nearest.changes.items()
        )
        kind = "Nearest change" if nearest.nearest else "A change, perhaps not the nearest"
        yield f"{kind}{keeping}: {changes or 'no change'} gives {nearest.label}."
    elif nearest is not None:
        yield f"Undecided whether any change gives {goal}{keeping}."
    else:
        yield f"Proven: no change gives {goal}{keeping}."
