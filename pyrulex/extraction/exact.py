"""Exact rules for `extract`, and the limits beyond which method="auto" gives up on them."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.estimate import observed_count
from pyrulex.constraints.observed_pairs import (
    mentions_observed,
    new_invalid_share,
    pair_count,
    with_observed,
)
from pyrulex.data.schema import as_table
from pyrulex.diagram.diagram import Diagram
from pyrulex.errors import LimitError
from pyrulex.extraction.request import Request
from pyrulex.methods.exact.any_model import extract_labelled
from pyrulex.methods.exact.labelling import label_nodes
from pyrulex.methods.exact.threshold import threshold_diagram
from pyrulex.methods.surrogate.width import WIDE, column_count
from pyrulex.models import Model
from pyrulex.models.given import given_answers

AUTO_INPUTS = 2_000_000  # valid inputs up to which "auto" is exact, which takes seconds
# The steps of about a nanosecond that "auto" may spend. A sweep has as many again for its nodes.
AUTO_STEPS = 3_000_000_000
AUTO_SWEEP_STEPS = 2_000_000_000
AUTO_PAIRS = 100_000  # pairs of values up to which "auto" spells out "observed" for a wide table
_ESTIMATE_MARGIN = 5  # an estimate must exceed AUTO_INPUTS by this factor to cause a refusal


def exact_rules(request: Request, **options: Any) -> Diagram:
    """Build the decision diagram that equals the requested model on all valid inputs.

    It is checked against the model on the rows of X, if there are any. `options`, such as `order`
    and `max_nodes`, go to the builder that suits the model. Whatever remains of the timeout becomes
    the diagram's limit for choosing the rules to print.
    """
    model = request.discrete
    valid = request.valid(model)
    check_time()
    options |= {"progress": request.progress, "n_jobs": request.n_jobs}
    if _has_tuned_path(model):
        diagram = _tuned(model, valid, **options)
    else:
        diagram = extract_labelled(
            model, model.rows, valid, groups=request.discrete_one_hot, **options
        )
    if model.rows is not None:
        given_answers(model).require_rules(diagram.nodes, model, "the exact rules")
    return diagram.with_time_left()


def exact_if_in_reach(request: Request, **options: Any) -> Diagram:
    """Build the model's exact decision diagram, but only if that can be done quickly.

    This serves method="auto". It raises a LimitError as soon as the model proves to be continuous
    or too large, so that the caller can fit a tree instead. `options` go to `exact_rules`.

    Work is counted in steps of about a nanosecond, so that every machine decides alike. The limits
    are these, and passing `max_nodes` lifts those on steps and nodes:
    - A threshold network gets 2 million nodes, and 2 billion steps of other work, in one job. It
      gets 4 million nodes on a Hamming ball of few flips, and 500,000 if it has neither hidden
      units nor a constraint. If its first variable order fails, the second gets a quarter of that.
    - Any other model may have 2 million valid inputs. Under the constraint "observed", their number
      is first estimated from 500 random ones, and must be at most 10 million.
    - Building the constraint gets 3 billion steps. "observed" is refused for a table with over 128
      columns and over 100,000 pairs of values.
    - Labelling the inputs with a network gets 6 billion steps, which is about 200,000 inputs for
      half a million weights. Inputs that bounds settle cost nothing.
    """
    # These tests use the model as read for a tree, so that a refusal does not read it twice.
    if _has_fractions(request.X) and _is_continuous(request.wide):
        raise LimitError("the model sees a real number")
    if column_count(request.X) > WIDE and _has_too_many_pairs(request):
        raise LimitError("there are too many pairs of values to spell out")
    model = request.discrete
    schema, valid = model.schema, request.valid(model)
    if not schema.finite or model.task == "value":
        raise LimitError("the inputs or the answers are not discrete")
    if schema.size > AUTO_INPUTS and not _has_tuned_path(model):
        valid &= request.discrete_one_hot
        if (
            valid == TRUE
            or (observed_count(valid, schema, model.rows) or 0) > _ESTIMATE_MARGIN * AUTO_INPUTS
        ):
            raise LimitError("there are too many valid inputs")
    if options.get("max_nodes") is None:  # else the caller has said how much work it is worth
        options["max_steps"] = AUTO_SWEEP_STEPS if _has_tuned_path(model) else AUTO_STEPS
    return exact_rules(request, max_valid=AUTO_INPUTS, **options)


def require_short(diagram: Diagram, max_conditions: int | None) -> Diagram:
    """Return the diagram, or raise LimitError if it prints over `max_conditions` conditions."""
    if max_conditions is None or (
        diagram.listing(max_conditions + 1).complete and diagram.condition_count <= max_conditions
    ):
        return diagram
    raise LimitError(
        f"the exact rules have more than {max_conditions} conditions. For a tree or a scorecard "
        "within that, pass X, some rows of the model's inputs"
    )


def _has_tuned_path(model: Model) -> bool:
    """Return whether the model's BDD can be built directly from its weights.

    That needs a network of threshold units with Boolean inputs, independent outputs and no encoder,
    given as a `Network` rather than converted from another library.
    """
    network = model.network
    return (
        network is not None
        and network.is_threshold
        and network.origin is None
        and model.view.encoder is None
        and not model.is_copy
        and model.task == "independent"
        and all(feature.kind == "boolean" for feature in model.schema.features)
    )


def _tuned(model: Model, constraint: Constraint, **options: Any) -> Diagram:
    """Build the exact decision diagram of a threshold network directly from its weights.

    `model` wraps the network, and gives the diagram its feature names, labels and data rows.
    `constraint` says which inputs are valid. `options` are settings such as `order` and
    `max_nodes`.
    """
    schema, codes = model.schema, model.rows
    for name in ("max_inputs", "max_valid"):  # it labels nothing one by one
        options.pop(name, None)
    valid, description = with_observed(constraint, schema, list(schema.names), codes)
    diagram = threshold_diagram(
        replace(model.need_network("exact"), inputs=schema.names),
        valid,
        **options,
    )
    return replace(
        diagram,
        outputs=tuple(model.labels),
        validity=description,
        rows=codes,
        view=model.view,
        new_invalid=new_invalid_share(constraint, schema, codes),
    )


def _has_too_many_pairs(request: Request) -> bool:
    """Return whether the request's "observed" constraint is too large for method="auto".

    That constraint allows only pairs of feature values that occur together in X. It is too large if
    there are over AUTO_PAIRS possible pairs. Without the constraint, the result is False.
    """
    if "observed" not in request.asked.features:
        return False
    schema = request.wide.schema
    return mentions_observed(request.asked, schema) and pair_count(schema) > AUTO_PAIRS


def _has_fractions(X: Any) -> bool:
    """Whether the first 1,000 rows of X have a number that is not whole."""
    table = np.zeros(0) if X is None else as_table(X)
    with np.errstate(invalid="ignore"):
        return any(
            part.dtype.kind == "f" and (part[:1000] % 1 > 0).any()
            for part in (table.values() if isinstance(table, dict) else [table])
        )


def _is_continuous(model: Model) -> bool:
    """Return whether the model uses a real-valued feature without first binning it.

    No finite decision diagram can then equal the model.
    """
    reals = [i for i, feature in enumerate(model.schema.features) if feature.kind == "real"]
    return any(model.encoding is None or model.encoding.channels[i].curves for i in reals)


# Diagram.compare needs to label every valid input with a model, but is in a lower layer.
Diagram.label_inputs = staticmethod(label_nodes)
