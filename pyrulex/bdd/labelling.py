"""The nodes of any model on discrete inputs: it labels blocks, and Prolog reduces the labels."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex import engine
from pyrulex._util.options import Deadline, positive
from pyrulex._util.parallel import job_count, spread
from pyrulex._util.progress import Progress, reporter
from pyrulex.bdd.ball import Ball
from pyrulex.bdd.blocks import Blocks, Space, is_settled, plan, to_codes
from pyrulex.bdd.nodes import Nodes, bit_set, feature_term, formula_term, ladders, with_cuts
from pyrulex.constraints import Constraint
from pyrulex.data.values import Array
from pyrulex.engine import Term
from pyrulex.engine.client import sharing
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
    timeout: float | None = None,
    n_jobs: int | None = 1,
    progress: Progress | bool | None = None,
) -> tuple[Nodes, Model]:
    """The nodes of a model under a resolved constraint, with its features in the order `names`.

    It also returns the model, without our copy if that failed its check on the valid inputs.
    `max_inputs` limits the inputs that bounds do not settle, which are labelled one by one.
    """
    schema, deadline = model.schema, Deadline(timeout)

    def ask(request: Term) -> Any:
        with sharing(timeout):
            return engine.call(request, deadline.left())

    condition = formula_term(valid, schema)
    if schema.ranged:  # a threshold of the constraint may lie inside a cell
        request = Term("refine", list(map(feature_term, schema.ranged)), condition)
        schema = with_cuts(schema, ask(request))
        model = replace(model, schema=schema)
    features = [schema[name] for name in names]
    problem = [feature_term(feature) for feature in features], condition
    space = Space(ask(Term("positions", *problem)), ladders(features), model)
    if space.total > max_valid:
        raise LimitError(f"there are {space.total:,} valid inputs, more than {max_valid:,}")
    if model.is_copy and (difference := mismatch(model, to_codes(model, space.sample(4096)))):
        if schema.ranged:  # whose cuts only our copy vouches for
            raise InputError(
                f"the model's bins cannot be trusted, for our copy differs: {difference}"
            )
        model = model.without_copy(difference)
    limits = [] if max_nodes is None else [Term("max_nodes", int(positive("max_nodes", max_nodes)))]
    classes = model.task == "classes"
    if space.total <= positive("max_inputs", max_inputs) and (ball := _ball(model, valid, space)):
        with reporter(progress) as report:
            answers = ball.answers(partial(_flipped, model, ball), deadline, report)
        return replace(ball.nodes(answers, names, max_nodes, deadline), classes=classes), model
    blocks = plan(space, model, max_inputs)
    if blocks.inputs_to_label(space) > max_inputs:
        raise LimitError(
            f"there are {space.total:,} valid inputs, and at most {max_inputs:,} can be labelled "
            'one by one. Try constraint="observed", a tighter constraint, or method="distil"'
        )
    with tempfile.TemporaryDirectory() as folder, reporter(progress) as report:
        path, done = Path(folder, "blocks.pl"), 0
        with path.open("w") as file:
            # A plain function may not be safe in threads, and numbers its labels as it meets them.
            jobs = job_count(n_jobs) if model.additive else 1
            label = partial(_label, model, space, blocks)
            for text, count in spread(label, blocks.batches(space), jobs, threads=True):
                file.write(text)
                done += count
                deadline.left()
                if report:
                    report("inputs labelled", done)
        request = Term("reduce", *problem, len(model.labels), str(path), limits)
        flat = ask(request)
    return Nodes.from_term(flat, schema, classes=classes), model


def _ball(model: Model, valid: Constraint, space: Space) -> Ball | None:
    """The valid inputs as a ball to label whole. Bounds settle few blocks behind a threshold."""
    if not model.additive or model.scorer.layers[0].activation != "threshold":
        return None
    ball = Ball.of(valid, model.schema, len(model.labels))
    return None if ball is None or is_settled(space, model) else ball


def _flipped(model: Model, ball: Ball, flips: Array) -> Array:
    """The model's active outputs, for rows of the features that are flipped."""
    centre, other = to_codes(model, np.array([ball.centre, ~ball.centre], np.uint16))
    codes = np.tile(centre[:, None], len(flips)).T
    np.put_along_axis(codes, flips, other[flips], axis=1)
    return model.active(codes)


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
