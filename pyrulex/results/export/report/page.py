"""The frame of every report: its heading, its contents, its styles and its scripts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from html import escape
from importlib.resources import files
from os import PathLike
from typing import Any

from pyrulex.errors import InputError
from pyrulex.results.spelling import answer_text

_LONGEST_TARGET = 60
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


@dataclass(frozen=True)
class Section:
    """One section of a report. `html` is already escaped; `scripts` is JavaScript it needs."""

    id: str
    title: str
    html: str
    scripts: tuple[str, ...] = ()


@dataclass(frozen=True)
class About:
    """The names of the model, the data and the target, for a report's heading."""

    model: str | None = None
    data: str | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        for option, name in vars(self).items():
            if not isinstance(name, str | int | PathLike | None):
                raise InputError(f"{option} must be a name, as text, not a {type(name).__name__}")

    def or_else(self, model: str | None, features: int, classes: Sequence[Any]) -> "About":
        """Return a copy in which each missing name for the report's heading has a default.

        The defaults are made from the `model`'s name, the number of `features` (for the data) and
        the labels `classes` (for the target).
        """
        target = " / ".join(map(answer_text, classes)) or "a number"
        if len(target) > _LONGEST_TARGET and len(classes) > 2:
            target = f"{len(classes):,} classes"
        known = model, f"unnamed, {features:,} feature{'s' * (features != 1)}", target
        pairs = zip(vars(self).values(), known, strict=True)
        return About(*(default if name is None else name for name, default in pairs))


def asset(package: str, name: str) -> str:
    """Return the text of a script or style sheet that is shipped in `package`."""
    return (files(package) / name).read_text("utf-8")


def paragraphs(lines: Iterable[str], css: str = "") -> str:
    """Return an escaped HTML paragraph, of the class `css`, for each line that is not empty."""
    start = f'<p class="{css}">' if css else "<p>"
    return "".join(f"{start}{escape(line)}</p>" for line in lines if line)


def facts(pairs: Iterable[tuple[str, str]], css: str = "facts") -> str:
    """Return an HTML description list of (name, value) pairs of plain text."""
    items = (f"<div><dt>{escape(name)}</dt><dd>{escape(text)}</dd></div>" for name, text in pairs)
    return f'<dl class="{css}">{"".join(items)}</dl>'


def document(title: str, about: About, sections: Sequence[Section]) -> str:
    """Return the whole HTML file of a report. Each script is included once, at its end."""
    names = {"Model": about.model, "Data": about.data, "Target": about.target}
    named = [(key, "not named" if name is None else str(name)) for key, name in names.items()]
    links = (f'<a href="#{own.id}">{escape(own.title)}</a>' for own in sections)
    scripts = dict.fromkeys(script for own in sections for script in own.scripts)
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(f'{title}: {about.model}' if about.model else title)}</title>",
        f"<style>\n{asset(__package__, 'report.css')}</style>",
        f"</head>\n<body>\n<header><h1>{escape(title)}</h1>",
        facts([*named, ("Report date", date.today().isoformat())], "about"),
        f'<nav aria-label="Contents">{" ".join(links)}</nav></header>\n<main>',
        *(
            f'<section id="{own.id}"><h2>{escape(own.title)}</h2>\n{own.html}\n</section>'
            for own in sections
        ),
        "</main>\n<footer>Made by pyrulex.</footer>",
        *(f"<script>\n{script}</script>" for script in scripts),
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)
