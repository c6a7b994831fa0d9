"""An audit's findings as text for a terminal."""

import re
import textwrap

from pyrulex.auditing import findings

WIDTH = 100
HINT = (
    "Ask your own questions with --explain, --claim, --independent and --monotone.\n"
    "For a whole report, add -o report.html."
)
_BETWEEN_PHRASES = re.compile(r"(?<=[,.:;]) | (?=and |then |-> )")


def wrapped(text: str, indent: str = "") -> str:
    """Wrap and indent each line of text, breaking between phrases where possible."""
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


def worded(finding: findings.Finding) -> str:
    """Format one audit finding for the terminal, as a heading with the answer indented below."""
    heading, *body = findings.lines(finding)
    return "\n".join([wrapped(heading), *(wrapped(line, "  ") for line in body)])
