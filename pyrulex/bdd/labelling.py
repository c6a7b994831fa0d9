"""The nodes of any model on discrete inputs: it labels blocks, and Prolog reduces the labels."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from pyrulex import engine
from pyrulex._util.deadline import check_time
from pyrulex._util.options import positive
from pyrulex._util.parallel import job_count, spread
from pyrulex._util.progress import Progress, reporter
from pyrulex.bdd.blocks import Blocks, Space, plan, to_codes
from pyrulex.bdd.nodes import Nodes, bit_set, feature_term, formula_term, ladders, with_cuts
from pyrulex.constraints import Constraint
from pyrulex.engine import Term
from pyrulex.errors import InputError, LimitError
from pyrulex.model import Model
from pyrulex.model.check import mismatch

MAX_INPUTS = 200_000_000


def label_nodes(
    model: Model,
    valid: Constraint,
    names: Sequence[str],
    *,
    max_inputs: int = MAX_INPUTS,
    max_valid: float = inf,
    max_nodes: int | None = None,
    n_jobs: int | None = 1,
    progress: Progress | bool | None = None,
) -> tuple[Nodes, Model]:
    """The nodes of a model under a resolved constraint, with its features in the order `names`.

    It also returns the model, without our copy if that failed its check on the valid inputs.
    `max_inputs` limits the inputs that bounds do not settle, which are labelled one by one.
    """
    schema = model.schema
    condition = formula_term(valid, schema)
    if schema.ranged:  # a threshold of the constraint may lie inside a cell
        request = Term("refine", list(map(feature_term, schema.ranged)), condition)
        schema = with_cuts(schema, engine.call(request))
        model = replace(model, schema=schema)
    features = [schema[name] for name in names]
    problem = [feature_term(feature) for feature in features], condition
    space = Space(engine.call(Term("positions", *problem)), ladders(features), model)
    if space.total > max_valid:
        raise LimitError(f"there are {space.total:,} valid inputs, more than {max_valid:,}")
    if model.is_copy and (difference := mismatch(model, to_codes(model, space.sample(4096)))):
        if schema.ranged:  # whose cuts only our copy vouches for
            raise InputError(
                f"the model's bins cannot be trusted, for our copy differs: {difference}"
            )
        model = model.without_copy(difference)
    blocks = plan(space, model, positive("max_inputs", max_inputs))
    if blocks.inputs_to_label(space) > max_inputs:
        raise LimitError(
            f"there are {space.total:,} valid inputs, and at most {max_inputs:,} can be labelled "
            'one by one. Try constraint="observed", a tighter constraint, or method="distil"'
        )
    limits = [] if max_nodes is None else [Term("max_nodes", int(positive("max_nodes", max_nodes)))]
    with tempfile.TemporaryDirectory() as folder, reporter(progress) as report:
        path, done = Path(folder, "blocks.pl"), 0
        with path.open("w") as file:
            # A plain function may not be safe in threads, and numbers its labels as it meets them.
            jobs = job_count(n_jobs) if model.additive else 1
            label = partial(_label, model, space, blocks)
            for text, count in spread(label, blocks.batches(space), jobs, threads=True):
                file.write(text)
                done += count
                check_time()
                if report:
                    report("inputs labelled", done)
        request = Term("reduce", *problem, len(model.labels), str(path), limits)
        flat = engine.call(request)
    return Nodes.from_term(flat, schema, classes=model.task == "classes"), model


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
