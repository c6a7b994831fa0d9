"""The check of our copy of a model against the model itself, run by its own library.

Both are run on rows of X, on random inputs that hold every value of every feature, and on inputs on
both sides of the decision boundary. Exact extraction adds 4,096 random valid inputs, or all of them
if there are at most 16,384. Scores must agree within the bound on rounding, and answers exactly.
"""

from contextlib import suppress

import numpy as np

from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError
from pyrulex.models.given import GivenAnswers, given_answers
from pyrulex.models.model import Model
from pyrulex.models.network.bounds import output_rounding
from pyrulex.models.readers.source import as_input_error

_ROWS = 512  # of each sort: given, random and near the boundary
_BATCH, _BATCH_CELLS = 4096, 1 << 21  # the most rows at once, and the most signals in them


def copy_mismatch(model: Model) -> str | None:
    """Describe how the network read from the model differs from the model; None if they agree.

    They are compared on generated rows and on rows of X.
    """
    difference = mismatch(model, trial_rows(model, model.rows))
    if difference is None and model.rows is not None:
        return given_mismatch(model, given_answers(model, _ROWS))
    return difference


def given_mismatch(model: Model, given: GivenAnswers) -> str | None:
    """Describe where the network read from the model contradicts the model on rows of X.

    `given` has the model's own answers on those rows. Return None if the two agree.
    """
    wrong = given.positions[~model.agrees(given.codes, given.decisions)]
    if not len(wrong):
        return None
    return (
        f"it gives another answer than the model on {len(wrong):,} of {len(given.codes):,} rows of "
        f"X, such as row {wrong[0]}"
    )


def trial_rows(model: Model, given: Array | None) -> Array:
    """Choose encoded rows that would reveal an error in the network read from the model.

    They are some of the `given` rows, random rows, and rows on both sides of each bin edge and of
    the decision boundary.
    """
    random = np.random.default_rng(0)
    rows = _random_rows(model.schema, given, random)
    rows = np.concatenate([rows, _beside_edges(model, rows, random)])
    if given is not None:
        rows = np.concatenate([given[random.permutation(len(given))[:_ROWS]], rows])
    with suppress(InputError):  # our copy gave NaN, which `mismatch` then finds on these rows
        rows = np.concatenate([rows, *_near_boundary(model, rows, random)])
    return rows


def mismatch(model: Model, codes: Array) -> str | None:
    """Describe how the network read from the model differs from it on the encoded rows `codes`.

    Return None if they agree up to rounding.
    """
    signals, codes = model.need_network("the check").signal_count, codes[model.is_known(codes)]
    size = int(np.clip(_BATCH_CELLS // signals, 512, _BATCH))
    parts = (codes[start : start + size] for start in range(0, len(codes), size))
    return next(filter(None, (_mismatch(model, part) for part in parts)), None)


def _mismatch(model: Model, codes: Array) -> str | None:
    """Describe how the network read from the model differs from it on one batch of rows.

    `codes` are the encoded rows. Return None if the answers agree, and the scores up to rounding.
    """
    network = model.network
    assert network is not None and model.ask_scores is not None
    signals = network.signals(model.inputs(codes))
    ours, allowed = signals[:, network.output_signals], output_rounding(network, signals)
    with as_input_error("the model cannot be run on such rows", length=300):
        theirs = np.asarray(model.ask_scores(codes), float).reshape(len(codes), -1)
    if theirs.shape != ours.shape:
        return f"it has {ours.shape[1]} outputs, and the model {theirs.shape[1]}"
    for row, k in np.argwhere(~(abs(ours - theirs) <= allowed))[:1]:
        return f"it gives the score {ours[row, k]:.7g} where the model gives {theirs[row, k]:.7g}"
    if model.task != "value":
        copy, real = (m.answers(m.decide(codes)) for m in (model, model.itself()))
        if wrong := int((copy != real).reshape(len(codes), -1).any(axis=1).sum()):
            return f"it gives another answer than the model on {wrong} of {len(codes)} inputs"
    return None


def _random_rows(schema: Schema, given: Array | None, random: np.random.Generator) -> Array:
    """Draw random encoded rows on which to compare a model with the network read from it.

    They hold every discrete value, and both sides of each cut of a binned number. Other numbers lie
    within their range in the `given` rows.
    """
    count = max(_ROWS, 2 * max(feature.cell_count for feature in schema.features))
    rows = np.empty((count, len(schema)), order="F")
    for i, feature in enumerate(schema.features):
        if feature.cell_count:
            cuts = np.array(feature.cuts, float)
            sides = np.r_[
                feature.cell_codes, cuts, cuts + 1 if feature.whole else np.nextafter(cuts, np.inf)
            ]
            rows[:, i] = random.permutation(np.resize(sides, count))
            continue
        present = np.zeros(0) if given is None else given[~np.isnan(given[:, i]), i]
        low, high = (present.min(), present.max()) if len(present) else (0, 1)
        share = random.uniform(-0.1, 1.1, count).clip(0, 1)
        rows[:, i] = np.clip(low * (1 - share) + high * share, low, high)
        if feature.kind == "integer":
            rows[:, i] = rows[:, i].round()
        if feature.missing:
            rows[random.random(count) < 0.1, i] = np.nan
    return rows


def _beside_edges(model: Model, rows: Array, random: np.random.Generator) -> Array:
    """Make test rows whose numbers lie just below and just above the model's bin edges.

    The bins are those of the model's preprocessing. Other values come from the encoded `rows`.
    """
    sides = {}
    for i, channel in enumerate(model.encoding.channels if model.encoding else ()):
        if channel.bins and not np.isnan(rows[:, i]).all():
            is_whole = channel.feature.kind == "integer"
            edges = np.unique(channel.edge_bounds)
            below = np.floor(edges) if is_whole else edges
            both = np.r_[below, below + 1 if is_whole else np.nextafter(below, np.inf)]
            sides[i] = both[(np.nanmin(rows[:, i]) <= both) & (both <= np.nanmax(rows[:, i]))]
    # Each side is tried in several rows, since the other features may hide its effect in one.
    trials = rows[random.integers(len(rows), size=4 * max(map(len, sides.values()), default=0))]
    for i, numbers in sides.items():
        if len(numbers):
            trials[:, i] = random.permutation(np.resize(numbers, len(trials)))
    return trials


def _near_boundary(model: Model, rows: Array, random: np.random.Generator) -> list[Array]:
    """Find pairs of encoded rows that lie close together on both sides of a decision boundary.

    It bisects the path between two of the `rows` with different answers, which changes one feature
    after another. Return a matrix for each side, or an empty list if there is no such pair.
    """
    if model.task == "value":
        return []

    def differ(first: Array, second: Array) -> Array:
        return (first != second).reshape(len(first), -1).any(axis=1)

    decisions = model.decide(rows, exactly=False)
    starts, ends = random.integers(len(rows), size=(2, 50 * _ROWS))
    pairs = np.flatnonzero(differ(decisions[starts], decisions[ends]))[: _ROWS // 4]
    if not len(pairs):
        return []
    start, end, features = rows[starts[pairs]], rows[ends[pairs]], model.schema.features
    turn = random.random(start.shape).argsort(axis=1)
    discrete = np.array([feature.cell_count > 0 for feature in features])
    whole = np.array([feature.kind == "integer" for feature in features])

    def at(progress: Array) -> Array:
        share = (progress[:, None] - turn).clip(0, 1)
        share[:, discrete] = share[:, discrete].round()
        mixed = start * (1 - share) + end * share
        mixed = mixed.clip(np.minimum(start, end), np.maximum(start, end))
        mixed = np.where(np.isnan(mixed), np.where(share < 0.5, start, end), mixed)  # with a gap
        return np.where(whole, mixed.round(), mixed)

    before, after = np.zeros(len(pairs)), np.full(len(pairs), float(len(features)))
    for _ in range(len(features).bit_length() + (1 if discrete.all() else 10)):
        middle = (before + after) / 2
        crossed = differ(model.decide(at(middle), exactly=False), decisions[starts[pairs]])
        before, after = np.where(crossed, before, middle), np.where(crossed, middle, after)
    return [at(before), at(after)]
