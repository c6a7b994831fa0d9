"""The column of true labels that --target names."""

from typing import Any

import numpy as np

from pyrulex.cli.rows import column_named
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.errors import InputError, listing
from pyrulex.models import as_model
from pyrulex.results.result import r_squared


def take_column(rows: Any, name: str) -> Array:
    """Remove the target column `name` from the DataFrame `rows`, and return it as an array."""
    if rows is None:
        raise InputError("--target needs a CSV file of rows")
    column = rows.pop(column_named(rows, name, "target "))
    for row in np.flatnonzero(column.isna() | (column == ""))[:1]:
        raise InputError(f"row {row}, column {name!r}: the value is missing")
    return column.to_numpy()


def positions(labels: Any, truth: Array) -> Array:
    """Return the index in `labels` of each value of `truth`, or infinity or NaN if absent."""
    return Feature("target", "category", tuple(labels)).encode(truth)


def class_names(model: Any, rows: Any, truth: Array, reading: dict[str, Any]) -> list[Any] | None:
    """Derive names for the model's classes from the sorted values of the target column `truth`.

    Return None if the model is no classifier, or its labels already include those values. `reading`
    has the options for loading the model.
    """
    values = sorted(set(truth.tolist()))
    try:
        plain = as_model(model, rows, **reading)
    except InputError:
        if len(values) != 2:
            raise
        return values  # two names say that one number is a score
    if plain.task != "classes" or np.isfinite(positions(plain.labels, truth)).all():
        return None
    if len(values) != len(plain.labels):
        raise InputError(
            f"the model has {len(plain.labels)} classes, but the target has the values "
            f"{listing(values)}; name the classes with --class-names"
        )
    return values


def _switch(truth: Array) -> Array:
    """Read a target column of yes and no values as a bool array."""
    return Schema((Feature.boolean("target"),)).encode(truth[:, None])[:, 0] > 0


def accuracies(model: Any, result: Any, rows: Any, truths: list[Array]) -> str:
    """Describe in words how accurate the model and its extracted rules `result` are.

    Both are scored on those `rows` that the rules cover. `truths` has the true values, as one array
    for each target column.
    """
    adapted = result.adapt(model, rows)
    valid = result.covers(rows)
    rows, truth = rows[valid], truths[0][valid]
    which = "covered rows" if result.guarantee.kind == "proven" else "valid rows"
    where = f"{len(rows):,} {'rows' if valid.all() else which}"
    answers = adapted.answers(adapted.decide(result.schema.encode(rows))), result.predict(rows)
    if not len(rows) or answers[0].size != len(rows) * len(truths):
        return "No accuracy: that needs valid rows, and a --target for each label."
    if truths[1:]:
        wanted = np.column_stack([_switch(own[valid]) for own in truths])
        shares = zip(adapted.labels, *((a == wanted).mean(axis=0) for a in answers), strict=True)
        return "\n".join(
            f"Accuracy of {label} on {where}: the model {theirs:.1%}, the rules {ours:.1%}."
            for label, theirs, ours in shares
        )
    if adapted.task == "value":
        theirs, ours = (
            r_squared(Schema.numeric(1).encode(truth[:, None])[:, 0], a) for a in answers
        )
        return f"R² on {where}: the model {theirs:.3f}, the rules {ours:.3f}."
    if adapted.task == "independent":  # the target names the output, or says yes or no
        named = np.isfinite(positions(adapted.labels, truth))
        wanted = named if named.any() else _switch(truth)
    else:
        wanted = positions(adapted.labels, truth)
        answers = positions(adapted.labels, answers[0]), positions(adapted.labels, answers[1])
    theirs, ours = (float(np.mean(found == wanted)) for found in answers)
    return f"Accuracy on {where}: the model {theirs:.1%}, the rules {ours:.1%}."
