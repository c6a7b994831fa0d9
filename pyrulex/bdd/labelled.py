"""The diagram of any model on discrete inputs: it labels blocks, and Prolog reduces the labels."""

import tempfile
from collections.abc import Iterable
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex import engine
from pyrulex._util.options import Deadline, choice, positive
from pyrulex._util.parallel import job_count, spread
from pyrulex._util.progress import reporter
from pyrulex.bdd.blocks import Blocks, Space, plan, to_codes
from pyrulex.bdd.diagram import Diagram
from pyrulex.bdd.nodes import MAX_NODES, Nodes, bit_set, feature_term, ladders
from pyrulex.constraints import as_constraint
from pyrulex.constraints.observed import with_observed
from pyrulex.data.schema import Array
from pyrulex.engine import Progress, Term
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.model import Model
from pyrulex.model.check import mismatch
from pyrulex.model.features import MAX_ORDINAL
from pyrulex.network.bounds import input_weights

MAX_INPUTS = 200_000_000


def extract_labelled(
    model: Model,
    codes: Array | None,
    constraint: Any,
    order: str | Iterable[str] = "auto",
    *,
    max_inputs: int = MAX_INPUTS,
    max_valid: float = inf,
    max_nodes: int | None = None,
    timeout: float | None = None,
    n_jobs: int | None = 1,
    progress: Progress | bool | None = None,
) -> Diagram:
    """`max_inputs` limits the inputs that bounds do not settle, which are labelled one by one."""
    schema = model.schema
    if continuous := [feature.name for feature in schema.features if not feature.discrete]:
        raise InputError(
            f"exact rules need categories, booleans, or whole numbers within a range of "
            f'{MAX_ORDINAL}; {listing(continuous, 4)} is none of these. Use method="distil"'
        )
    if model.task == "value":
        raise InputError('exact rules need a classifier; for a regression, use method="distil"')
    time_left = Deadline(timeout).left
    names = _order(model, order)
    valid, description = with_observed(as_constraint(constraint), schema, names, codes)
    features = [schema[name] for name in names]
    problem = [feature_term(feature) for feature in features], valid.term()
    space = Space(engine.call(Term("positions", *problem), time_left()), ladders(features), model)
    if space.total > max_valid:
        raise LimitError(f"there are {space.total:,} valid inputs, more than {max_valid:,}")
    if model.is_copy and (difference := mismatch(model, to_codes(model, space.sample(4096)))):
        model = model.without_copy(difference)
    blocks = plan(space, model, positive("max_inputs", max_inputs))
    if blocks.inputs_to_label(space) > max_inputs:
        raise LimitError(
            f"there are {space.total:,} valid inputs, and at most {max_inputs:,} can be labelled "
            'one by one. Try constraint="observed", a tighter constraint, or method="distil"'
        )
    limits = [
        Term("max_nodes", int(positive("max_nodes", MAX_NODES if max_nodes is None else max_nodes)))
    ]
    with tempfile.TemporaryDirectory() as folder, reporter(progress) as report:
        path, done = Path(folder, "blocks.pl"), 0
        with path.open("w") as file:
            # A plain function may not be safe in threads, and numbers its labels as it meets them.
            jobs = job_count(n_jobs) if model.additive else 1
            label = partial(_label, model, space, blocks)
            for text, count in spread(label, blocks.batches(space), jobs, threads=True):
                file.write(text)
                done += count
                time_left()
                if report:
                    report("inputs labelled", done)
        request = Term("reduce", *problem, len(model.labels), str(path), limits)
        flat = engine.call(request, time_left())
    return Diagram(
        Nodes.from_term(flat, schema, classes=model.task == "classes"),
        tuple(model.labels),
        valid,
        description,
        truth=model.itself().active,
        rows=codes,
        view=model.view,
    )


def _order(model: Model, order: str | Iterable[str]) -> list[str]:
    """By default the heaviest features come first, so that bounds settle blocks early."""
    schema = model.schema
    if not isinstance(order, str):
        names = [schema[name].name for name in order]
        if sorted(names) != sorted(schema.names):
            raise InputError("the order must name every input once")
        return names
    if choice("order", order, ["auto", "given"]) == "given" or not model.additive:
        return list(schema.names)
    weights = input_weights(model.scorer)

    def spread(i: int) -> float:
        feature, own = schema.features[i], weights[schema.offsets[i] : schema.offsets[i + 1]]
        terms = own if feature.kind == "category" else feature.decode(feature.codes)[:, None] * own
        return terms.var(axis=0).sum() / max(1, np.log2(len(feature.values)))

    return [schema.names[i] for i in sorted(range(len(schema)), key=spread, reverse=True)]


def _label(model: Model, space: Space, blocks: Blocks, batch: range) -> tuple[str, int]:
    """The terms of labelled_diagram/6 for some blocks, and how many inputs the model labelled."""
    rows = {
        i: space.endings(blocks.positions[i]) + blocks.prefixes[i]
        for i in batch
        if not blocks.settled[i]
    }
    active = model.active(to_codes(model, np.concatenate(list(rows.values())))) if rows else None
    lines, start = [], 0
    for i in batch:
        if active is not None and i in rows:
            tables = [hex(bit_set(flags)) for flags in active[start : start + len(rows[i])].T]
            start += len(rows[i])
        else:
            tables = ["all" if on else "0" for on in blocks.active[i]]
        lines.append(f"block({blocks.positions[i]},[{','.join(tables)}]).\n")
    return "".join(lines), start
