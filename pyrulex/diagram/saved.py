"""Writing a diagram to the JSON document of a saved file, and reading it back.

Beside the keys in results/saved.py, a saved diagram has these:
- `outputs` lists the labels. `classes` says whether exactly one of them applies to each input that
  has an answer.
- `order` lists the features from the top down. A feature with k cells has k - 1 tests: one for its
  last cell, one for the cell before, and so on. A path takes them in turn from the first. So for an
  ordered feature, each test after those for a missing value and for other categories also reads as
  x > cut. Predictions, exports and node counts skip a test whose `high` is that of the next.
- `test`, `low` and `high` give the number of the test and the two children of node 2, 3, and so on.
  Nodes 0 and 1 are the sinks.
- `valid` is the node of the constraint. `roots` has the node of "output and constraint" for each
  output.
- `undecided` is the node of the valid inputs that have no answer, or 0. No output's root holds on
  those inputs.
- `new_invalid` is the estimated share of new rows that break the constraint "observed", or null.
- `unlisted`, from version 3, has [name, count] for each category in which <other> stands for only
  so many values, which were left out because they may identify rows.
- `validity` is a short text for the constraint. `constructed` counts the nodes that were made.
- `cover` is null unless there were rows. It has the `valid_count`, the `undecided_count` and the
  outputs' `counts`. It also has two lists of rules: those that are `shown` in printing, and the
  `whole` table if that is longer. Version 1 kept only the printed rules.
- `proven` takes the place of `cover` for proven rules. It has the same counts, and the keys of one
  list, which holds all the rules.

A list has its `rules`, each as [conditions, label, support]. It also has the `rows` and `inputs`
that they cover, whether they `overlap`, and the share of `unseen` rows that they cover. Its `rows`
are marked `stopped` if the search for rules reached its limit, and `unestimated` if the share of
unseen rows was left out for that reason.
"""

from dataclasses import asdict

import numpy as np

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.diagram.diagram import COUNTED_OUTPUTS, Diagram, StoredSummary
from pyrulex.diagram.listing import Listing
from pyrulex.diagram.nodes import Nodes, canonical, ladders, pack
from pyrulex.diagram.proven import ProvenRules
from pyrulex.models import View
from pyrulex.results.coverage import Coverage, RowCover
from pyrulex.results.graph import Graph
from pyrulex.results.result import MAX_LISTED
from pyrulex.results.rule import IfThen, Summary
from pyrulex.results.saved import (
    Document,
    check,
    count,
    flag,
    optional,
    read_constraint,
    read_labels,
    read_report,
    read_unlisted,
    real,
    text,
)


def diagram_fields(diagram: Diagram) -> Document:
    """Return the fields of a saved file that describe a diagram: nodes, counts and listed rules."""
    nodes, proven = canonical(diagram.nodes), isinstance(diagram, ProvenRules)
    return {
        "kind": "diagram",
        "outputs": diagram.outputs,
        "classes": nodes.classes,
        "validity": diagram.validity,
        "new_invalid": diagram.new_invalid,
        "unlisted": diagram.unlisted,
        "constructed": nodes.constructed,
        "cover": _cover_fields(diagram) if diagram.has_row_rules and not proven else None,
        "proven": _count_fields(diagram) | _listing_fields(diagram.summary) if proven else None,
        "order": nodes.order,
        "valid": nodes.valid,
        "undecided": nodes.undecided,
        "roots": nodes.roots,
        **{part: getattr(nodes.graph, part)[2:] for part in ("test", "low", "high")},
    }


def _cover_fields(diagram: Diagram) -> Document:
    shown, whole = diagram.summary, None
    if not shown.complete and (diagram.kept is None or diagram.kept.whole):
        whole = _listing_fields(diagram.listing(MAX_LISTED))
    return _count_fields(diagram) | {"shown": _listing_fields(shown), "whole": whole}


def _count_fields(diagram: Diagram) -> Document:
    return {
        "valid_count": diagram.valid_count,
        "undecided_count": diagram.undecided_count,
        "counts": [number for _, number in diagram.guarantee.counts],
    }


def _listing_fields(summary: Summary) -> Document:
    coverage = summary.coverage
    return {
        "rules": [[rule.conditions, rule.label, rule.support] for rule in summary.rules],
        "rows": optional(asdict, coverage.rows),
        "inputs": coverage.inputs,
        "overlap": coverage.overlap,
        "unseen": optional(asdict, coverage.unseen),
    }


def read_diagram(document: Document, schema: Schema, constraint: Constraint, view: View) -> Diagram:
    """Rebuild a diagram from the parsed JSON of a saved file, and refuse damaged nodes.

    The caller has already read from it the features (`schema`), the `constraint` on valid inputs,
    and the `view`, which records how the model was read.
    """
    order, outputs = tuple(document["order"]), read_labels(document["outputs"])
    check(all(feature.cell_count for feature in schema.features), "a number has no range")
    check(sorted(order) == sorted(schema.names), "bad order of features")
    levels = ladders([schema[name] for name in order])
    test, low, high = (np.array([0, 0, *document[part]]) for part in ("test", "low", "high"))
    test[:2], number = len(levels), np.arange(len(test))
    roots = np.array([document["valid"], document.get("undecided", 0), *document["roots"]])
    check(
        all(part.dtype.kind == "i" for part in (test, low, high, roots)), "a node is not a number"
    )
    check(
        len(roots) == len(outputs) + 2 > 2 and np.isin(roots, number).all() and roots[0],
        "bad roots",
    )
    for side in (low, high):
        check(((side >= 0) & (side < number))[2:].all(), "a node does not follow its children")
        check(((test >= 0) & (test < test[side]))[2:].all(), "the tests are out of order")
    packed = pack(Graph((), test, low, high, 2))
    valid, undecided, *rest = roots.tolist()
    check(document["classes"] or not undecided, "only classes can be undecided")
    nodes = Nodes(
        schema,
        order,
        packed,
        valid,
        tuple(rest),
        flag(document["classes"]),
        optional(count, document["constructed"]),
        undecided,
    )
    kept, proven = None, document.get("proven")
    if cover := (proven | {"shown": proven, "whole": None}) if proven else document["cover"]:
        counts = tuple(map(count, cover["counts"]))
        check(len(counts) == len(outputs[:COUNTED_OUTPUTS]) and cover["valid_count"], "bad counts")
        shown = _listing(cover["shown"], schema)
        whole = _listing(cover["whole"], schema) if cover["whole"] else None
        left_open = count(cover["undecided_count"]) if undecided else 0
        kept = StoredSummary(count(cover["valid_count"]), counts, shown, whole, left_open)
        covered = (own[1].inputs or 0 for own in (shown, whole) if own)
        check(max(*counts, *covered, left_open) <= kept.valid_count, "bad counts")
        known = all(rule.label in outputs for rule in shown[0])
        check(not proven or (nodes.classes and known), "a rule has an unknown label")
    return (ProvenRules if proven else Diagram)(
        nodes,
        outputs,
        constraint,
        optional(text, document["validity"]),
        view=view,
        kept=kept,
        unlisted=read_unlisted(document, schema),
        new_invalid=optional(real, document.get("new_invalid")),
    )


def _listing(entry: Document, schema: Schema) -> Listing:
    rules = tuple(
        IfThen(
            tuple(read_constraint(c, schema) for c in body),
            read_labels([label])[0],
            schema,
            count(rows),
        )
        for body, label, rows in entry["rules"]
    )
    cover, unseen = optional(_row_cover, entry["rows"]), optional(read_report, entry.get("unseen"))
    inputs, overlap = optional(count, entry["inputs"]), optional(bool, entry["overlap"])
    return rules, Coverage(None if cover else 0, cover, inputs, overlap, unseen=unseen)


def _row_cover(entry: Document) -> RowCover:
    covered, total = count(entry["covered"]), count(entry["total"])
    limited = (bool(entry.get(name)) for name in ("stopped", "unestimated"))
    return RowCover(covered, total, str(entry["among"]), *limited)
