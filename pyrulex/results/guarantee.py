"""What a result promises, as data, and in words."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any, Literal

from pyrulex.constraints import TRUE, word
from pyrulex.constraints.domain import Domain
from pyrulex.data.numbers import round_outward
from pyrulex.data.schema import Schema
from pyrulex.data.values import OTHER, Array
from pyrulex.results.spelling import plural

_NAMED = 10  # items that one sentence names at most
_COUNTED = 10**9  # from so many inputs on, a count of those that rules cover tells a reader nothing
BY_CLASS = "By the model's class"


@dataclass(frozen=True)
class Share:
    """A share (`fidelity`) that was measured on a number of `rows`, with its 95% confidence
    interval.
    """

    fidelity: float
    low: float
    high: float
    rows: int

    @classmethod
    def of(cls, agreeing: Array) -> Share:
        """Measure the share of true values in a bool array, with Wilson's 95% interval."""
        n, p, z = len(agreeing), float(agreeing.mean()), 1.96
        centre = (p + z * z / (2 * n)) / (1 + z * z / n)
        radius = z * sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n)
        return cls(p, max(0.0, min(p, centre - radius)), min(1.0, max(p, centre + radius)), n)


@dataclass(frozen=True)
class Report(Share):
    """The measured fidelity of a result to its model. For a regression, the fidelity is R².

    Attributes:
        per_class: (label, fidelity on the rows to which the model gives that label).
        folds: the number of folds, if the fidelity is cross-validated.
        mean_error: a regression's mean absolute difference from the model, in the target's units.
        high_error: the difference that 95% of the rows stay within.
    """

    per_class: tuple[tuple[Any, Share], ...] = ()
    folds: int = 0
    mean_error: float | None = None
    high_error: float | None = None

    @property
    def error(self) -> str:
        """A sentence on how far a regression is from its model; empty if that was not measured."""
        if self.mean_error is None or self.high_error is None:
            return ""
        return (
            f"The model's own answer differs by {_amount(self.mean_error)} on average, and by at "
            f"most about {_amount(self.high_error)} on 95% of the tested rows."
        )

    @classmethod
    def by_class(cls, hits: Array, classes: Iterable[tuple[Any, Array]]) -> Report:
        """Measure the share of true values in the bool array `hits`, overall and for each class.

        `classes` has a (label, mask of that class's rows) pair for each class.
        """
        per_class = tuple((label, Share.of(hits[rows])) for label, rows in classes if rows.any())
        return cls(**vars(Share.of(hits)), per_class=per_class)


@dataclass(frozen=True, kw_only=True)
class Inputs(Domain):
    """The valid inputs that a guarantee covers, with their counts.

    Attributes:
        count: the number of valid inputs. Unless they are `finite`, it counts cells between cuts.
        undecided: how many of them the result has no answer for.
        new_invalid: the estimated share of new rows that break the constraint "observed".
        unlisted: (name, count) for each feature whose OTHER stands only for so many known values,
            which are left out because they may identify rows.
    """

    count: int
    undecided: int = 0
    new_invalid: float | None = None
    unlisted: tuple[tuple[str, int], ...] = ()

    @property
    def counted(self) -> bool:
        """Whether text states counts of inputs: they are finite, and all answered or few."""
        return self.finite and (not self.undecided or self.count < _COUNTED)

    @property
    def others(self) -> tuple[str, ...]:
        """The names of the features that may take a category that is not listed."""
        closed = dict(self.unlisted)
        return tuple(
            f.name for f in self.schema.features if OTHER in f.values and f.name not in closed
        )

    @property
    def categories(self) -> tuple[tuple[str, int], ...]:
        """A (name, number of values) pair for each categorical or Boolean feature.

        Features that also accept unknown categories are left out.
        """
        unlisted, others = dict(self.unlisted), self.others
        return tuple(
            (f.name, len(f.listed) + unlisted.get(f.name, 0))
            for f in self.schema.features
            if f.discrete and f.kind != "ordinal" and f.name not in others
        )


@dataclass(frozen=True)
class Omissions:
    """The effect on the model of the features that a result leaves out.

    Attributes:
        shares: (name, share of rows) for each feature that alone changed the model's answer, the
            largest share first.
        rows: the number of rows in which each feature was changed.
        tried: how many of the omitted features were tried.
        absent: how many features the result leaves out.
        margin: for a regression, the size that a change of the answer must exceed to count.
    """

    shares: tuple[tuple[str, float], ...]
    rows: int
    tried: int
    absent: int
    margin: float | None = None


@dataclass(frozen=True)
class Guarantee:
    """How far a result can be trusted. Printing it gives the same in words.

    Attributes:
        kind: "exact" if the result gives the model's answer on all `inputs`; "proven" if each rule
            is true of all `inputs` that it covers; "measured" if it only has a fidelity.
        method: the name of the method that made the result.
        inputs: the valid inputs of an exact or proven result.
        basis, cause: whether the model or only its weights gave the answers, and why; see `View`.
            An audit that cannot prove has the basis "black box".
        nodes: the size of a diagram.
        counts: (output, number of inputs that get it) for a diagram's first outputs.
        rules: the number of rules of a tree.
        terms: the number of terms of a scorecard, or in all of a tree's tests if some has several.
        report: the fidelity on rows that the fit did not use, if there were any.
        omissions: the effect of the features that the result leaves out.
        fills: (name, value) for each feature whose missing values are read as that value.
        groups: the one-hot groups that sampled rows kept to, as text.
        provable: whether this method was the default for a model that can have proven rules.
        conditions: the number of conditions of a scorecard.
        spans: (name, lowest code, highest code) of each number in the rows of a measured result,
            rounded outward.
    """

    kind: Literal["exact", "proven", "measured"]
    method: str | None = None
    inputs: Inputs | None = None
    basis: str = "model"
    cause: str = ""
    nodes: int | None = None
    counts: tuple[tuple[Any, int], ...] = ()
    rules: int | None = None
    terms: int | None = None
    report: Report | None = None
    omissions: Omissions | None = None
    fills: tuple[tuple[str, Any], ...] = ()
    groups: str = ""
    provable: bool = False
    conditions: int | None = None
    spans: tuple[tuple[str, float, float], ...] = ()

    @property
    def claims(self) -> tuple[str, ...]:
        """The guarantee in words, line by line."""
        subject = "the weights as read" if self.basis == "weights" else "the model"
        lines = _measured(self, subject) if self.inputs is None else _certain(self, subject)
        if fills := _fills(self.fills):
            lines.append(f"Missing values are read as the model reads them: {some(fills)}.")
        if self.groups:
            lines.append(f"Sampling kept to the data's one-hot groups: {self.groups:.300}.")
        if self.provable:
            lines.append(
                'For rules that are each proven, but cover fewer rows, use method="proven".'
            )
        if self.basis == "weights":
            lines.append(
                f"The rules are of the weights as read; the model itself was not run: {self.cause}."
            )
        elif self.basis == "black box":
            lines.append(
                "The model is a black box, so a claim can be refuted but never proven. A proof "
                f"needs the network's layers, but {self.cause}."
            )
        elif self.basis == "mismatch":
            lines.append(
                "Our copy of the weights differed from the model, so the model itself was asked: "
                f"{self.cause}."
            )
        return tuple(lines)

    @property
    def meaning(self) -> str:
        """What this kind of guarantee is worth, for a reader who has not met it before."""
        if self.kind == "measured":
            how = "Nothing here is proven. This is a simpler stand-in for the model, and can "
            how += "differ from it on any row, above all on one unlike the data."
        elif self.kind == "exact":
            how = "This is no estimate: it holds for each of those inputs, whether or not it is "
            how += "in the data. Of other inputs it says nothing."
        else:
            how = "What is proven has no exception among those inputs, whether or not they are in "
            how += "the data. Of other inputs, and where no rule applies, it says nothing."
        return f"{how} It describes what the model answers, not whether the model is right."

    def __str__(self) -> str:
        return "\n".join(self.claims)


def spans_of(schema: Schema, codes: Array) -> tuple[tuple[str, float, float], ...]:
    """List (name, minimum, maximum) for each numeric feature in the encoded rows `codes`.

    The two ends are encoded values, rounded outward. Missing values are ignored.
    """
    columns = zip(schema.features, codes.T, strict=True)
    given = ((f, column[column == column]) for f, column in columns if not f.discrete)
    return tuple(
        (f.name, *round_outward(float(own.min()), float(own.max()), f.time))
        for f, own in given
        if len(own)
    )


def fills_of(schema: Schema) -> tuple[tuple[str, Any], ...]:
    """List (name, value) for each feature whose missing values the model reads as that value."""
    return tuple((f.name, f.fill) for f in schema.features if f.fill is not None)


def _fills(fills: tuple[tuple[str, Any], ...]) -> list[str]:
    """Return phrases such as "age as 30" that say what replaces each feature's missing values.

    `fills` has (feature name, replacement) pairs. All features that are filled with OTHER, the
    value for unlisted categories, share one phrase.
    """
    others = [word(name) for name, value in fills if value is OTHER]
    own = [f"{word(name)} as {word(value)}" for name, value in fills if value is not OTHER]
    return own + [f"{some(others)} as {OTHER}"] * bool(others)


def input_noun(inputs: Inputs) -> str:
    """Return the noun that messages use for the inputs that a guarantee covers.

    It is "valid inputs" if a constraint restricts them, and else "inputs".
    """
    return "inputs" if inputs.constraint == TRUE else "valid inputs"


def percent(part: float, whole: float = 1) -> str:
    """Format `part / whole` as a percentage that is never rounded to 0% or 100%."""
    if 0 < part * 1000 < whole:
        return "under 0.1%"
    return "over 99.9%" if 0 < (whole - part) * 1000 < whole else f"{part / whole:.1%}"


def some(items: list[str], separator: str = ", ") -> str:
    """Join the first ten items with `separator`, and say how many more there are."""
    rest = [f"and {len(items) - _NAMED:,} more"] if len(items) > _NAMED else []
    return separator.join(items[:_NAMED] + rest)


def _spans(ranges: tuple[tuple[str, float, float], ...]) -> str:
    names: dict[tuple[float, float], list[str]] = {}
    for name, low, high in ranges:
        names.setdefault((low, high), []).append(word(name))
    spans = [
        some(own) + f" from {word(low)} to {word(high)}" * ((low, high) != (-inf, inf))
        for (low, high), own in names.items()
    ]
    return some(spans, "; ")


def _certain(guarantee: Guarantee, subject: str) -> list[str]:
    """Return the sentences that state an exact or proven guarantee and the inputs it covers.

    `subject` is what they call the model: "the model" or "the weights as read".
    """
    inputs = guarantee.inputs
    assert inputs is not None
    noun = input_noun(inputs)
    over = f"{inputs.count:,} {noun}" if inputs.counted else f"{noun} described below"
    lines = [
        f"Exact: equal to {subject} on all {over}."
        if guarantee.kind == "exact"
        else f"Proven: each rule is true of {subject} wherever it applies among the {over}."
    ]
    if guarantee.method == "audit":
        lines = [f"Answers are proven for {subject} on all of these inputs."]
        if guarantee.kind == "measured":
            lines = [f"Examples are searched for among these inputs, and {subject} confirms each."]
    if inputs.undecided:
        part = f"some of the {noun}"
        if inputs.finite:
            share = percent(inputs.undecided, inputs.count)
            part = f"{share} of all combinations of values, realistic or not"
            part = f"{inputs.undecided:,} of the {noun} ({share})" if inputs.counted else part
        lines.append(f"Not covered: no rule applies to {part}.")
    if inputs.ranges:
        lines.append(f"Whole numbers only: {_spans(inputs.ranges)}.")
    if inputs.real_ranges:
        lines.append(f"Any number: {_spans(inputs.real_ranges)}.")
    if guarantee.kind != "exact" and inputs.categories:
        listed = [f"{word(name)} ({count})" for name, count in inputs.categories]
        lines.append(f"Only the known categories, with their number: {some(listed)}.")
    if inputs.gaps:
        lines.append(f"May be missing: {some(list(map(word, inputs.gaps)))}.")
    if inputs.others:
        counted = ", counted as one" * inputs.counted
        lines.append(f"May be any other category{counted}: {some(list(map(word, inputs.others)))}.")
    for name, count in inputs.unlisted:
        lines.append(
            f"Not listed, since they may identify rows: {count:,} values of {word(name)}, which "
            f"{OTHER} stands for as one value. The rules cannot tell a new value from them, "
            "and nothing is claimed of the answer that it gets."
        )
    if inputs.constraint != TRUE:
        lines.append(f"Valid means: {inputs.description!s:.300}.")
    if inputs.new_invalid is not None:
        lines.append(
            f"About {inputs.new_invalid:.1%} of new rows will be invalid, "
            "going by each row left out in turn."
        )
    if guarantee.nodes is not None:
        counts = ", ".join(f"{word(output)} on {count:,}" for output, count in guarantee.counts)
        gives = f", and gives {counts}" * inputs.counted
        lines.append(f"The diagram has {guarantee.nodes:,} nodes{gives}.")
    return lines


def _measured(guarantee: Guarantee, subject: str) -> list[str]:
    """Return the sentences that state an approximate result's size and measured fidelity.

    `subject` is what they call the model: "the model" or "the weights as read".
    """
    rules, report = guarantee.rules, guarantee.report
    if (count := guarantee.conditions) is not None:
        terms = "" if guarantee.terms is None else f"{plural(guarantee.terms, 'term')} with "
        size = f"Approximate: a scorecard of {terms}{plural(count, 'condition')} in all."
        agree, leave = "It agrees", "The scorecard leaves"
    elif rules is not None:
        size = f'Approximate: {plural(rules, "rule")}, fitted by the method "{guarantee.method}".'
        if guarantee.terms:
            size += f" Their tests have {plural(guarantee.terms, 'term')} in all."
        agree, leave = "They agree", "The rules leave"
    else:
        return ["Not exact; its fidelity has not been measured."]
    if report is None:
        lines = [f"{size} There were too few rows to measure fidelity."]
    else:
        lines = [size, *_fidelity(report, subject, agree)]
    return lines + (_omitted(guarantee.omissions, subject, leave) if guarantee.omissions else [])


def _fidelity(report: Report, subject: str, agree: str) -> list[str]:
    unseen = f"{report.rows:,} rows that the fit did not use"
    final = []
    if report.folds:
        unseen = f"{report.rows:,} rows in {report.folds}-fold cross-validation"
        final = ["Each row was tested on a fit that left it out. The final fit used all rows."]
    if not report.per_class:
        return [
            f"R² against {subject} is {report.fidelity:.3f} on {unseen} "
            f"(95% interval {report.low:.3f} to {report.high:.3f}).",
            *filter(None, [report.error]),
            *final,
        ]
    classes = [
        f"{word(k)}: {s.fidelity:.0%} ({s.low:.0%} to {s.high:.0%})" for k, s in report.per_class
    ]
    return [
        f"{agree} with {subject} on {report.fidelity:.1%} of {unseen} "
        f"(95% interval {report.low:.1%} to {report.high:.1%}).",
        *final,
        f"{BY_CLASS}, {some(classes, '; ')}.",
    ]


def _amount(number: float) -> str:
    """Format a number to three significant digits, with no exponent for a large one."""
    return f"{float(f'{number:.3g}'):,.15g}"


def _omitted(omissions: Omissions, subject: str, leave: str) -> list[str]:
    """Return sentences on the features that a result leaves out, although the model uses them.

    `subject` is what they call the model, and `leave` starts them, as "The rules leave" does.
    """
    lines = []
    if omissions.shares:
        (name, share), *rest = omissions.shares
        by = "" if omissions.margin is None else f" by more than {omissions.margin:.3g}"
        others = some([f"{word(other)} ({own:.1%})" for other, own in rest])
        lines.append(
            f"{leave} out {word(name)}, but changing it alone changes the answer of {subject}{by} "
            f"for {share:.1%} of {omissions.rows:,} rows."
            + f" The same goes for {others}."
            * bool(rest)
        )
    if omissions.tried < omissions.absent:
        lines.append(
            f"{leave} out {omissions.absent:,} features, of which only {omissions.tried:,} were "
            "tested for an effect."
        )
    return lines
