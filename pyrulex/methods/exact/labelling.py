"""The nodes of any model on discrete inputs: it labels blocks, and Prolog reduces the labels."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from pyrulex import engine
from pyrulex._util.deadline import check_time
from pyrulex._util.options import positive
from pyrulex._util.parallel import job_count, one_blas_thread, spread
from pyrulex._util.progress import Progress, phase, reporter
from pyrulex.constraints import Constraint
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import Nodes, bit_set, feature_term, formula_term, with_cuts
from pyrulex.engine import Term
from pyrulex.errors import InputError, LimitError
from pyrulex.methods.exact.blocks import Blocks, Space, limit_terms, plan, to_codes
from pyrulex.methods.exact.hamming.by_turns import ModelByTurns
from pyrulex.methods.exact.hamming.turns import Turns
from pyrulex.models import Model
from pyrulex.models.check import mismatch
from pyrulex.models.network import Network
from pyrulex.models.network.bounds import from_units

MAX_INPUTS = 200_000_000

# The terms of labelled_diagram/6 for some blocks, and how many inputs were labelled for them.
Labelled = tuple[str, int]


def label_nodes(
    model: Model,
    valid: Constraint,
    names: Sequence[str],
    *,
    max_inputs: int = MAX_INPUTS,
    max_valid: float = inf,
    max_steps: int | None = None,
    max_nodes: int | None = None,
    n_jobs: int | None = 1,
    progress: Progress | bool | None = None,
) -> tuple[Nodes, Model]:
    """The nodes of a model under a resolved constraint, with its features in the order `names`.

    It also returns the model, without our copy if that failed its check on the valid inputs.
    `max_inputs` limits the inputs that bounds do not settle, which are labelled one by one.
    `max_steps` limits the work on the constraint, and twice as many may go into labelling.
    """
    schema = model.schema
    if schema.ranged:  # a threshold of the constraint may lie inside a cell
        numbers = list(map(feature_term, schema.ranged))
        features = engine.call(Term("refine", numbers, formula_term(valid, schema)))
        schema = with_cuts(schema, features)
        model = replace(model, schema=schema)
    with phase("listing the valid inputs"):
        space = Space(schema, names, valid, max_steps)
    if space.total > max_valid:
        raise LimitError(f"there are {space.total:,} valid inputs, more than {max_valid:,}")
    if model.is_copy and (difference := _mismatch(model, space)):
        if schema.ranged:  # whose cuts only our copy vouches for
            raise InputError(
                f"the model's bins cannot be trusted, for our copy differs: {difference}"
            )
        model = model.without_copy(difference)
    # A plain function may not be safe in threads, and numbers its labels as it meets them.
    jobs = job_count(n_jobs) if model.additive else 1
    turns = Turns.if_few(space, model.scorer if model.additive else None)
    most = positive("max_inputs", max_inputs)
    if turns and space.total <= min(most, affordable_inputs(model.network, max_steps, turns)):
        texts = turn_blocks(turns, ModelByTurns(model, turns).active, jobs)
    else:
        max_inputs = int(min(most, affordable_inputs(model.network, max_steps)))
        with phase("bounding the model"):
            blocks = plan(space, model, max_inputs)
        if blocks.inputs_to_label(space) > max_inputs:
            raise LimitError(
                f"there are {space.total:,} valid inputs, and at most {max_inputs:,} can be "
                'labelled one by one. Try constraint="observed", a tighter constraint, or '
                'method="distil"'
            )
        label = partial(_label, model, space, blocks)
        texts = spread(label, blocks.batches(space), jobs, threads=True)
    nodes = reduce_blocks(space, texts, model.labels, max_nodes, progress)
    return replace(nodes, classes=model.task == "classes"), model


def affordable_inputs(
    network: Network | None, max_steps: int | None, turns: Turns | None = None
) -> float:
    """About how many inputs a network labels in twice so many steps, in full or by their turns."""
    if network is None or max_steps is None:
        return inf
    layers = [from_units(la, len(network.inputs)) if turns else la for la in network.layers]
    return 2 * max_steps / sum(layer.weights.size / 16 + 8 * len(layer.bias) for layer in layers)


def _mismatch(model: Model, space: Space) -> str | None:
    with phase("checking our copy of the model"), one_blas_thread():
        return mismatch(model, to_codes(model, space.sample(4096)))


def reduce_blocks(
    space: Space,
    texts: Iterable[Labelled],
    labels: Sized,
    max_nodes: int | None,
    progress: Progress | bool | None,
) -> Nodes:
    """Have Prolog make the nodes of labelled blocks. `labels` may grow while those are read."""
    limits = limit_terms(max_nodes=max_nodes)
    with tempfile.TemporaryDirectory() as folder, reporter(progress, "labelling") as report:
        path, done = Path(folder, "blocks.pl"), 0
        with path.open("w") as file:
            for text, count in texts:
                file.write(text)
                done += count
                check_time()
                if report:
                    report("inputs labelled", done)
        with phase("building the diagram"):
            flat = engine.call(Term("reduce", *space.terms, len(labels), str(path), limits))
            return Nodes.from_term(flat, space.schema)


def turn_blocks(turns: Turns, active: Callable[[Array], Array], jobs: int) -> Iterator[Labelled]:
    """All blocks, labelled by a function that says which outputs are `active` for rows of turns."""

    def label(batch: tuple[list[tuple[int, int]], Array]) -> Labelled:
        blocks, inputs = batch
        positions, sizes = zip(*blocks, strict=True)
        parts = np.split(active(inputs), np.cumsum(sizes[:-1], dtype=int))
        return "".join(map(_block, positions, map(_tables, parts))), len(inputs)

    with one_blas_thread():
        yield from spread(label, turns.batches(), jobs, threads=True)


def _label(model: Model, space: Space, blocks: Blocks, batch: range) -> Labelled:
    rows = {
        i: space.endings(blocks.positions[i]) + blocks.prefixes[i]
        for i in batch
        if not blocks.settled[i]
    }
    active = model.active(to_codes(model, np.concatenate(list(rows.values())))) if rows else None
    lines, start = [], 0
    for i in batch:
        if active is not None and i in rows:
            tables = _tables(active[start : start + len(rows[i])])
            start += len(rows[i])
        else:
            tables = ["all" if on else "0" for on in blocks.active[i]]
        lines.append(_block(blocks.positions[i], tables))
    return "".join(lines), start


def _tables(active: Array) -> list[str]:
    return [hex(bit_set(flags)) for flags in active.T]


def _block(position: int, tables: list[str]) -> str:
    return f"block({position},[{','.join(tables)}]).\n"
