"""Turning the counterexample that an audit's search found into a small change of a row of X."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex.data.values import Array, differs
from pyrulex.prover.prover import Prover, round_example
from pyrulex.prover.sampling import BlackBoxSearch
from pyrulex.prover.space import Space
from pyrulex.results.examples import retreat_to_rows


def near_rows(
    prover: Prover,
    space: Space,
    codes: Array,
    refutes: Callable[[Array, bool], Array],
    budget: Budget,
    extended: Callable[[Array], Array] | None = None,
    blocks: list[list[int]] | None = None,
) -> tuple[Array, Array]:
    """Move a counterexample towards many rows of X, and rank those by how near it gets.

    Args:
        prover: the model and its rows.
        space: the space that the counterexample is in: the prover's, or one of pairs.
        codes: the encoded counterexample.
        refutes: tests encoded inputs of that space; its flag says whether to ask the model itself.
        budget: the time limit.
        extended: for a space of pairs, adds the second input's columns to encoded rows.
        blocks: the columns that move together. By default, those of each slot.

    Returns:
        The positions of the rows, the nearest first, and the moved counterexample for each. The
        first has short numbers, and the model itself has confirmed it.
    """
    data, width = prover.data, len(prover.domain.schema)
    blocks = blocks or [list(slot.features) for slot in space.slots]
    tidy = partial(BlackBoxSearch(space, codes[None]).moved_into, boxes=space.everything)

    def screened(trials: Array) -> Array:
        return refutes(trials, False)

    positions, moved = retreat_to_rows(
        data, codes, blocks, screened, budget.share(0.6), extended, tidy
    )
    home = data.codes[positions[0]]
    changed = [*np.flatnonzero(differs(moved[0, :width], home)).tolist(), *range(width, len(codes))]
    short = round_example(space, moved[0], screened, changed)
    moved[0] = next((own for own in (short, moved[0]) if refutes(own[None], True)[0]), codes)
    return positions, moved
