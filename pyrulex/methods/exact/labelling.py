"""Building BDD nodes for any model: it labels the valid inputs, and Prolog reduces the labels."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence, Sized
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
from pyrulex.methods.exact.blocks import Blocks, split_into_blocks
from pyrulex.methods.exact.hamming.deviations import Deviations
from pyrulex.methods.exact.hamming.labeller import Labeller
from pyrulex.methods.exact.positions import Positions, limit_terms, to_codes
from pyrulex.models import Model
from pyrulex.models.check import mismatch
from pyrulex.models.network import Network
from pyrulex.models.network.bounds import from_units

MAX_INPUTS = 200_000_000

# Some blocks as Prolog text for labelled_diagram/6, and the number of inputs labelled for them.
BlockText = tuple[str, int]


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
    """Build the BDD nodes of a model by labelling its valid inputs.

    Args:
        model: a classifier whose features are all discrete.
        valid: a resolved constraint.
        names: the order of the features, from the top down.
        max_inputs: the most inputs to label one by one; those that bounds settle do not count.
        max_valid: the most valid inputs.
        max_steps: a limit on the work of building the constraint. Labelling gets twice as many.
        max_nodes: the most nodes.
        n_jobs: how many threads label.
        progress: as in `extract`.

    Returns:
        The nodes and the model. If the network that was read from the model disagrees with the
        model itself, the model is returned without that network.

    Raises:
        LimitError: if a limit is passed.
    """
    schema = model.schema
    if schema.ranged:  # a threshold of the constraint may lie inside a cell
        numbers = list(map(feature_term, schema.ranged))
        features = engine.call(Term("refine", numbers, formula_term(valid, schema)))
        schema = with_cuts(schema, features)
        model = replace(model, schema=schema)
    with phase("listing the valid inputs"):
        positions = Positions(schema, names, valid, max_steps)
    if positions.total > max_valid:
        raise LimitError(f"there are {positions.total:,} valid inputs, more than {max_valid:,}")
    if model.is_copy and (difference := _mismatch(model, positions)):
        if schema.ranged:  # the cuts come from our copy, so they may be wrong too
            raise InputError(
                f"the model's bins cannot be trusted, for our copy differs: {difference}"
            )
        model = model.without_copy(difference)
    # A plain function may not be safe in threads, and numbers its labels as it meets them.
    jobs = job_count(n_jobs) if model.additive else 1
    deviations = Deviations.if_few(positions, model.scorer if model.additive else None)
    most = positive("max_inputs", max_inputs)
    if deviations and positions.total <= min(
        most, affordable_inputs(model.network, max_steps, deviations)
    ):
        texts = label_by_deviations(model, deviations, jobs)
    else:
        max_inputs = int(min(most, affordable_inputs(model.network, max_steps)))
        with phase("bounding the model"):
            blocks = split_into_blocks(positions, model, max_inputs)
        if blocks.inputs_to_label(positions) > max_inputs:
            raise LimitError(
                f"there are {positions.total:,} valid inputs, and at most {max_inputs:,} can be "
                'labelled one by one. Try constraint="observed", a tighter constraint, or '
                'method="distil"'
            )
        label = partial(_label_blocks, model, positions, blocks)
        texts = spread(label, blocks.batches(positions), jobs, threads=True)
    nodes = reduce_blocks(positions, texts, model.labels, max_nodes, progress)
    return replace(nodes, classes=model.task == "classes"), model


def affordable_inputs(
    network: Network | None, max_steps: int | None, deviations: Deviations | None = None
) -> float:
    """Estimate on how many inputs `network` can be evaluated within 2 * `max_steps` steps.

    A step is about a nanosecond. With `deviations`, each input is given by its few differences from
    a typical one, which is cheaper. Without a network or a limit, the result is infinite.
    """
    if network is None or max_steps is None:
        return inf
    layers = [from_units(la, len(network.inputs)) if deviations else la for la in network.layers]
    return 2 * max_steps / sum(layer.weights.size / 16 + 8 * len(layer.bias) for layer in layers)


def _mismatch(model: Model, positions: Positions) -> str | None:
    """Check on random valid inputs that the network read from the model agrees with the model.

    Returns a description of the disagreement, or None if there is none.
    """
    with phase("checking our copy of the model"), one_blas_thread():
        return mismatch(model, to_codes(model, positions.sample(4096)))


def reduce_blocks(
    positions: Positions,
    texts: Iterable[BlockText],
    labels: Sized,
    max_nodes: int | None,
    progress: Progress | bool | None,
) -> Nodes:
    """Have Prolog build a reduced BDD from the model's truth tables, and return its nodes.

    `positions` is the BDD of the valid inputs. Each of `texts` is (Prolog text with the truth
    tables of some blocks of inputs, the number of inputs evaluated). `labels` is counted only after
    all `texts` are read, since a black box may reveal new labels.
    """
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
            flat = engine.call(Term("reduce", *positions.terms, len(labels), str(path), limits))
            return Nodes.from_term(flat, positions.schema)


def label_by_deviations(model: Model, deviations: Deviations, jobs: int) -> Iterator[BlockText]:
    """Evaluate the model on all valid inputs in `jobs` threads, and yield the truth tables.

    `deviations` gives each input by where it differs from a typical one. Each item is (Prolog text
    with the truth tables of a batch of inputs, the number of those inputs).
    """
    labeller = Labeller(model, deviations)

    def label(batch: tuple[list[tuple[int, int]], Array]) -> BlockText:
        blocks, inputs = batch
        starts, sizes = zip(*blocks, strict=True)
        parts = np.split(labeller.active(inputs), np.cumsum(sizes[:-1], dtype=int))
        return "".join(map(_block_term, starts, map(_truth_tables, parts))), len(inputs)

    with one_blas_thread():
        yield from spread(label, deviations.batches(), jobs, threads=True)


def _label_blocks(model: Model, positions: Positions, blocks: Blocks, batch: range) -> BlockText:
    """Evaluate the model on a batch of blocks (valid inputs that share a prefix), for Prolog.

    Blocks whose answer is already proven by bounds are not evaluated. Returns the Prolog text with
    every block's truth tables, and the number of inputs that were evaluated.
    """
    rows = {
        i: positions.completions(blocks.starts[i]) + blocks.prefixes[i]
        for i in batch
        if not blocks.settled[i]
    }
    active = model.active(to_codes(model, np.concatenate(list(rows.values())))) if rows else None
    lines, start = [], 0
    for i in batch:
        if active is not None and i in rows:
            tables = _truth_tables(active[start : start + len(rows[i])])
            start += len(rows[i])
        else:
            tables = ["all" if on else "0" for on in blocks.active[i]]
        lines.append(_block_term(blocks.starts[i], tables))
    return "".join(lines), start


def _truth_tables(active: Array) -> list[str]:
    """Write each column of a bool matrix as a hexadecimal truth table."""
    return [hex(bit_set(flags)) for flags in active.T]


def _block_term(position: int, tables: list[str]) -> str:
    return f"block({position},[{','.join(tables)}]).\n"
