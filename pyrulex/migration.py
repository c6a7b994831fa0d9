"""Converts saved files of format version 1 to version 2.

Version 1 held some figures only in printed sentences, so they are parsed out of those.
"""

import re
from itertools import islice

from pyrulex.constraints import word
from pyrulex.constraints.formula import Among, Constraint, Interval, Linear
from pyrulex.data.schema import Schema
from pyrulex.diagram.diagram import COUNTED_OUTPUTS
from pyrulex.results.rule import IfThen
from pyrulex.results.saved import Document, read_labels, read_schema
from pyrulex.tree.saved import read_nodes

_NUMBER = r"(\d[\d,]*)"
_EXACT = rf"Exact: equal to the model on all {_NUMBER} (?:valid )?inputs\."
_MOST_PATHS = 200_000  # searched for a tree's evidence; shared nodes can make them countless


def from_version_1(document: Document) -> Document:
    """Convert the parsed JSON of a result saved in format version 1 to format version 2."""
    features = [entry | {"lenient": entry["kind"] == "boolean"} for entry in document["features"]]
    document = document | {"version": 2, "features": features}
    return document | (_tree(document) if document["kind"] == "tree" else _diagram(document))


def _read(pattern: str, sentence: str) -> tuple[str, ...]:
    """Return the regex groups of `pattern` in `sentence`; ValueError unless all of it matches."""
    if not (match := re.fullmatch(pattern, sentence, re.DOTALL)):
        raise ValueError(f"an unknown claim, {sentence!r}")
    return match.groups()


def _number(text: str) -> int:
    return int(text.replace(",", ""))


def _diagram(document: Document) -> Document:
    """Return the field "cover" that format version 2 adds to a diagram saved in version 1.

    It has the counts of inputs and of covered rows, which are parsed from the saved summary text.
    """
    if not (summary := document["summary"]):
        return {"cover": None}
    outputs = read_labels(document["outputs"])[:COUNTED_OUTPUTS]
    gives = ", ".join(f"{re.escape(word(output))} on {_NUMBER}" for output in outputs)
    counts = _read(rf"The diagram has [\d,]+ nodes, and gives {gives}\.", summary["claims"][-1])
    covered, total, among = _read(
        rf"These [\d,]+ proven rules cover (?:all|{_NUMBER} of the) {_NUMBER} (\w*) ?rows\.",
        summary["closing"],
    )
    rows = {"covered": _number(covered or total), "total": _number(total), "among": among or "all"}
    cover = {
        "valid_count": _number(*_read(_EXACT, summary["claims"][0])),
        "counts": [_number(text) for text in counts],
        "shown": {"rules": summary["rules"], "rows": rows, "inputs": None, "overlap": None},
        "whole": None,
    }
    return {"cover": cover}


def _tree(document: Document) -> Document:
    """Return the fields that format version 2 adds to a tree saved in version 1.

    "guarantee" says how far the tree can be trusted, and "evidence" has each rule's statistics.
    """
    if not (record := document["record"]):
        return {"guarantee": None, "evidence": {}}
    guarantee = dict.fromkeys(("inputs", "rules", "terms", "omissions"))
    guarantee |= {"method": record["method"], "report": record["report"]}
    if record["exact"]:
        first, *rest = record["claims"]
        validity = _read(r"Valid means: (.*)\.", rest[0])[0] if rest else None
        inputs = {"count": _number(*_read(_EXACT, first)), "validity": validity}
        return {"guarantee": guarantee | {"kind": "exact", "inputs": inputs}, "evidence": {}}
    flat = read_nodes(document, read_schema(document)).flat()
    guarantee |= {"kind": "measured", "rules": flat.path_counts()[0], "terms": flat.term_count()}
    by_text, evidence = dict(record["evidence"]), {}
    for route, conditions, leaf, _ in islice(flat.routes(), _MOST_PATHS):
        if not by_text:
            break
        body = " and ".join(_as_printed(c, flat.schema) for c in conditions) or "true"
        conclusion = IfThen((), flat.answers[leaf], flat.schema).conclusion
        if own := by_text.pop(f"if {body} then {conclusion}", None):
            evidence[route] = own
    # A rule without evidence counts as one without rows, so a part of it would mislead.
    return {"guarantee": guarantee, "evidence": {} if by_text else evidence}


def _as_printed(condition: Constraint, schema: Schema) -> str:
    """Write a condition as format version 1 did, which keyed a rule's statistics by its text."""
    match condition:
        case Interval(name):
            return " and ".join(f"{word(name)} {op} {word(v)}" for op, v in condition.comparisons)
        case Among(name, values, True) if len(values) > 1:
            return str(Among(name, tuple(v for v in schema[name].values if v not in values)))
        case Linear(((-1, _), *_)):
            return str(condition).replace("-1 * ", "-", 1)
    return str(condition)
