"""The entry point `audit`, and the class Audit, which answers questions about a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, wraps
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from pyrulex._util.deadline import Budget
from pyrulex._util.files import FilePath, write_atomically
from pyrulex._util.options import choice, positive
from pyrulex._util.parallel import checked_jobs
from pyrulex._util.progress import Progress, phase, quiet_if_asked, reporter
from pyrulex.auditing import batches, claims
from pyrulex.auditing.comparison import TwoModels
from pyrulex.auditing.counterfactuals import counterfactuals
from pyrulex.auditing.explainer import Explainer
from pyrulex.auditing.findings import Finding
from pyrulex.auditing.pair_verdicts import pair_verdict, pairs_for
from pyrulex.auditing.questions import Questionnaire
from pyrulex.auditing.review import PARTS, SECONDS, Review, review
from pyrulex.auditing.rules import RuleRequest, find_rules
from pyrulex.auditing.setup import Setup
from pyrulex.constraints import Constraint, as_constraint
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array
from pyrulex.diagram.proven import ProvenRules
from pyrulex.errors import InputError, listing
from pyrulex.models.readers.load import open_model
from pyrulex.prover.black_box import refusal
from pyrulex.prover.prover import Prover
from pyrulex.prover.searching import TIMEOUT
from pyrulex.results.answers import ComparisonVerdict, PairVerdict, Verdict
from pyrulex.results.counterfactual import Counterfactual, CounterfactualGoal
from pyrulex.results.export.report.notebook import notebook
from pyrulex.results.export.report.page import About
from pyrulex.results.graph import refuse_invalid
from pyrulex.results.guarantee import Guarantee, Inputs, some
from pyrulex.results.pairing import PairClaim
from pyrulex.results.questions import Queryable, one_or_many
from pyrulex.results.reason import Reason
from pyrulex.results.rule import SHOWN
from pyrulex.results.spelling import Row, spelt

Method = TypeVar("Method", bound=Callable[..., Any])


def audit(
    model: Any,
    X: Any,
    constraint: Constraint | str | list[Constraint | str] | None = None,
    ranges: Mapping[str, Any] | None = None,
    encoder: Any = None,
    class_names: Iterable[Any] | None = None,
    output: str | None = None,
    threshold: float | None = None,
    n_jobs: int | None = 1,
    *,
    favourable: Any = None,
    id_column: Any = None,
    groups: bool = True,
    other_categories: bool = False,
    allow_pickle: bool = False,
    progress: Progress | bool | None = None,
) -> Audit:
    """Ask a model questions about all valid inputs. For a network, the answers are proven.

    Any other model is a black box. Claims about it can be refuted, but never proven.

    An input is valid if each number is within its range in X, and whole where X has only whole
    numbers; each category is one of X; it has missing values only in columns where X does; and it
    meets the constraint.

    Args:
        model: a Network; a Keras, scikit-learn, PyTorch or ONNX model; its file; or a function.
        X: rows of raw inputs, as a DataFrame or an array.
        constraint: what else valid inputs meet: a constraint, its text, "observed", or a list.
        ranges: in the place of those of X, a number's (lowest, highest), or a category's list
            of values. An ordered category takes either.
        n_jobs: how many workers share the rows of `explain_all` and `counterfactual_all`. They are
            threads, unless joblib's `parallel_config` names another backend, such as Dask's, when
            those are called. -1 means all workers, and None defers to `parallel_config`.
        favourable: the label that people want. Verdicts then say who gains and who loses.
        id_column: a column of X that is no feature, by which verdicts and reports name the rows.

    The other arguments are those of `extract`.

    Returns:
        An Audit, whose methods put the questions.

    Example:
        `pyrulex.audit(model, X).holds('age <= 25 -> "low"')` proves the claim or refutes it.
    """
    if X is None:
        raise InputError("an audit needs X, some rows of the model's inputs")
    ids = None
    if id_column is not None:
        if id_column not in getattr(X, "columns", ()):
            raise InputError(f"id_column must name a column of a DataFrame; found {id_column!r}")
        ids, X = (str(id_column), X[id_column].to_numpy()), X.drop(columns=id_column)
    reading = {
        "encoder": encoder,
        "class_names": None if class_names is None else tuple(class_names),
        "output": output,
        "threshold": threshold,
        "other_categories": other_categories,
    }
    with quiet_if_asked(progress), phase("preparing the audit"):
        opened = open_model(model, allow_pickle)
        limits = as_constraint(constraint), dict(ranges or {})
        setup = Setup(opened, X, reading, *limits, groups, favourable, ids)
        return Audit(setup, checked_jobs(n_jobs), progress)


def _with_progress(what: str) -> Callable[[Method], Method]:
    """Make a decorator that shows a method of Audit as the progress phase `what`."""

    def decorate(method: Any) -> Any:
        @wraps(method)
        def shown(self: Audit, *arguments: Any, **options: Any) -> Any:
            with quiet_if_asked(self._progress), phase(what):
                return method(self, *arguments, **options)

        return shown

    return decorate


class Audit(Queryable):
    """Answers questions about one model, with proofs if it `can_prove`. `audit` makes one.

    Each question ends within its `timeout`, in seconds; None is no limit. A time limit may cost an
    answer or its minimality, but never its truth.

    Example:
        `a = pyrulex.audit(model, X)`; then `a.independent("sex")` or `a.explain(X[:1])`.
    """

    _default_timeout = TIMEOUT

    def __init__(self, setup: Setup, n_jobs: int | None, progress: Progress | bool | None) -> None:
        self._setup, self._jobs, self._progress = setup, n_jobs, progress
        self.prover = setup.prover()
        self._wider: dict[frozenset[str], Audit] = {}
        self.favourable = setup.favourable
        if self.favourable is not None:
            if not self.labels:
                raise InputError("favourable names a label, and a regression has none")
            self.favourable = self.labels[self.prover.position(self.favourable)]
        if claims.has_no_input(self.prover):  # which also compiles the search
            raise InputError("the constraint is unsatisfiable within the ranges")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the model, X and the options. Unpickling prepares the audit again."""
        progress = None if callable(self._progress) else self._progress
        return Audit, (replace(self._setup), self._jobs, progress)

    @property
    def schema(self) -> Schema:
        """The features, each number with its range."""
        return self.prover.domain.schema

    @property
    def can_prove(self) -> bool:
        """Whether proofs are possible, which needs the model's layers to be readable.

        If they are not, printing the audit says why.
        """
        return self.prover.can_prove

    @property
    def labels(self) -> tuple[Any, ...]:
        """The model's classes or outputs; none for a regression."""
        return tuple(self.prover.model.labels)

    @property
    def guarantee(self) -> Guarantee:
        """A `Guarantee` that states which inputs the audit covers, and what its proofs are about.

        They are about the model itself, or only about its weights if the model could not be run.
        For a black box, it says why nothing can be proven.
        """
        view, domain = self.prover.model.view, self.prover.domain
        inputs = Inputs(
            self.schema, domain.formula, validity=domain.description, count=self.schema.size
        )
        if not self.can_prove:
            return Guarantee("measured", "audit", inputs, "black box", self.prover.model.obstacle)
        return Guarantee("proven", "audit", inputs, view.basis, view.cause)

    def __str__(self) -> str:
        return str(self.guarantee)

    def __repr__(self) -> str:
        return f"<Audit: {len(self.inputs)} inputs, {len(self.prover.rows):,} rows>"

    def _repr_html_(self) -> str:
        rows = [(feature.name, _values(feature)) for feature in self.schema.features[:SHOWN]]
        more = [f"There are {len(self.inputs):,} features in all."] * (len(self.inputs) > SHOWN)
        return notebook(self.guarantee.claims, ("feature", "values"), rows, more)

    @_with_progress("proving a claim")
    def _prove(self, claim: Constraint, timeout: float | None) -> Verdict:
        return claims.holds(self._with_columns(claim.features).prover, claim, Budget.of(timeout))

    @_with_progress("searching for a pair")
    def _prove_pairs(self, claim: PairClaim, timeout: float | None) -> PairVerdict:
        prover, budget = self._with_columns(claim.named).prover, Budget.of(timeout)
        return pair_verdict(pairs_for(prover, claim, self.favourable), budget)

    def _with_columns(self, names: Iterable[str]) -> Audit:
        """Return an audit whose features include those of `names` that are columns of X.

        A column that the model's pipeline drops is no feature until a question names it. So a
        claim can be about the women in X, even if the model does not see who is one.
        """
        columns = set(map(str, getattr(self._setup.X, "columns", ())))
        if not (added := frozenset(columns.intersection(names).difference(self.inputs))):
            return self
        if added not in self._wider:
            setup = replace(self._setup, keep=self._setup.keep | added)
            self._wider[added] = Audit(setup, self._jobs, self._progress)
        return self._wider[added]

    @_with_progress("comparing two models")
    def compare(
        self,
        other: Any,
        where: Constraint | str | None = None,
        timeout: float | None = TIMEOUT,
        *,
        within: float | None = None,
        allow_pickle: bool = False,
        **reading: Any,
    ) -> ComparisonVerdict:
        """Prove or refute that another model gives the same answer on every valid input.

        Args:
            other: any model that takes the columns of X, its file, or an Audit of it.
            where: compare only the inputs that meet this condition.
            timeout: the seconds after which the verdict is undecided. Reading `other` comes first,
                and does not count.
            within: by how much the answers of two regressions may differ.
            allow_pickle: open a pickled file, which runs code from it.
            reading: `encoder`, `class_names`, `output` and `threshold` for the other model, as in
                `audit`. By default it is read with those of this audit.

        Returns:
            A verdict, with the `rows` of X whose answer changes, their `effects` from this model's
            answer to the other's, and their `segments`.

        Example:
            `pyrulex.audit(old, X).compare(new).effects` says which answer becomes which.
        """
        if unknown := reading.keys() - self._setup.reading.keys():
            raise InputError(f"compare has no option {listing(sorted(unknown))}")
        condition, tolerance = as_constraint(where), within and positive("within", within)
        if isinstance(other, Audit):
            model, reading = other._setup.model, other._setup.reading | reading
        else:
            model, reading = open_model(other, allow_pickle), self._setup.reading | reading
        theirs = self._setup.for_model(model, reading, [*self.inputs, *condition.features]).prover()
        provers = self._with_columns(theirs.domain.schema.names).prover, theirs
        both = TwoModels(provers, self._setup.X, condition, tolerance, self.favourable)
        return both.verdict(Budget.of(timeout))

    @_with_progress("proving a reason")
    def explain(
        self, row: Any, timeout: float | None = TIMEOUT, within: float | None = None
    ) -> Reason:
        """Find the reason for a row's answer: its main conditions, and the widest proven rule.

        The result's `main` is a measured rule of at most four ranked conditions. Its `conditions`
        are those of the proven rule. For a black box nothing is proven, and `proven` is false.

        Args:
            row: one raw row. If it lies outside the ranges, they are stretched to hold it.
            timeout: the seconds for the search, or None for no limit.
            within: for a regression, how far the rule lets the answer stray from the row's. The
                default is a quarter of the answers' standard deviation on X.

        Returns:
            The rule. Its `minimal` is true only if it is proven that no condition can be dropped.
        """
        budget, (prover, codes) = Budget.of(timeout), self._prover_for(row)
        explainer = self._explainer if prover is self.prover else Explainer(prover)
        return explainer.explain(codes, budget, within)

    @_with_progress("searching for a counterfactual")
    def _find_counterfactuals(
        self, row: Any, goal: CounterfactualGoal, timeout: float | None
    ) -> list[Counterfactual]:
        budget, (prover, codes) = Budget.of(timeout), self._prover_for(row)
        where = goal.where & self._setup.within_ranges(prover, codes)
        return counterfactuals(prover, codes, goal._replace(where=where), budget)

    def rules(
        self,
        max_rules: int = 20,
        timeout: float | None = 60,
        holdout: float = 0.1,
        random_state: Any = 0,
        *,
        label: Any = None,
        without: Iterable[str] = (),
        max_length: int | None = None,
    ) -> ProvenRules:
        """Find a few proven rules that cover many rows of X.

        Args:
            max_rules: the most rules to find.
            timeout: the seconds for the search, or None for no limit.
            holdout: the share of X that is kept from the search, to measure how many new rows the
                rules cover.
            random_state: the seed of that split, and of the search.
            label: find only rules that give this answer. Coverage is then measured on the rows to
                which the model gives it.
            without: features that no rule may name, so that it is true whatever their values. A
                column of a one-hot group stands for the whole group.
            max_length: the most conditions in one rule.

        Returns:
            The rules as a Diagram, which is undecided where none of them applies. It has no
            rules if none was found within these limits.
        """
        if not self.can_prove:
            raise refusal(self.prover, "proven rules need", "use extract for measured rules")
        budget, most = Budget.of(timeout), max(1, int(positive("max_rules", max_rules)))
        request = RuleRequest(most, label, without, max_length)
        with reporter(self._progress, "proving rules") as report:
            return find_rules(
                self.prover, self._setup.constraint, request, budget, holdout, random_state, report
            )

    def explain_all(self, X: Any, **options: Any) -> batches.Reasons:
        """Call `explain` with these options on each row of X, and list the reasons.

        The list's `table()` gives them as a DataFrame. The timeout is for each row.
        """
        return batches.explain_all(self, X, options, self._jobs, self._progress)

    def counterfactual_all(self, X: Any, **options: Any) -> batches.Counterfactuals:
        """Call `counterfactual` with these options on each row of X, and list the results.

        The list's `table()` gives them as a DataFrame. The timeout is for each row. A row whose
        search ends with nothing gets an undecided Verdict.
        """
        return batches.counterfactual_all(self, X, options, self._jobs, self._progress)

    @_with_progress("writing the report")
    def export(
        self,
        format: str = "text",
        path: FilePath | None = None,
        *,
        claims: Iterable[Constraint | str] = (),
        independent: Iterable[str] = (),
        monotone: Iterable[Any] = (),
        compare: Any = None,
        explain: Any = (),
        fixed: Iterable[str] = (),
        to: Any = None,
        parts: Iterable[str] = PARTS,
        timeout: float = SECONDS,
        model: str | None = None,
        data: str | None = None,
        target: str | None = None,
    ) -> str:
        """Return a report as "html" or "text", and also write it to `path` if that is given.

        Of an example it gives the row's number and the features involved. Only the rows in
        `explain` are shown whole.

        Args:
            claims, independent: each is put to `holds`, or to `independent`.
            monotone: for each, (feature, label) or (feature, label, rising); for a regression, the
                feature is enough.
            compare: another model, which is put to `compare`.
            explain: the rows that get a reason and a counterfactual: their positions in X, or a
                table of rows. `fixed` and `to` are those of `counterfactual`.
            parts: which of "features", "scorecard" and "rules" to add.
            timeout: the seconds for those parts together.
            model, data, target: their names, for the heading.
        """
        choice("format", format, ("text", "html"))
        chosen = [choice("parts", part, PARTS) for part in one_or_many(parts)]
        positive("timeout", timeout)
        questions = Questionnaire(
            self._rows_to_explain(explain),
            one_or_many(claims),
            [
                *map(PairClaim.of_independence, _questions(independent)),
                *map(_monotone_question, one_or_many(monotone)),
            ],
            one_or_many(fixed),
            to,
            comparisons=() if compare is None else [(compare, None)],
        )
        found = self._review(list(questions.put_to(self)), chosen, timeout)
        text = found.html(About(model, data, target)) if format == "html" else found.text()
        if path is not None:
            write_atomically(path, text)
        return text

    def _review(self, findings: list[Finding], parts: Iterable[str], timeout: float) -> Review:
        """Assemble the contents of the audit's report, as a `Review`.

        `findings` are the results of the user's own checks. `parts` names the extras to compute
        within `timeout` seconds: any of "features", "scorecard" and "rules".
        """
        return review(
            self.prover,
            self.guarantee,
            findings,
            self.rules,
            tuple(parts),
            timeout,
            self._progress,
            self.favourable,
        )

    def _rows_to_explain(self, chosen: Any) -> dict[int | str, Row]:
        """Map positions in X to their raw rows, or give a name to each row of another table."""
        codes, chosen = self.prover.rows, [chosen] if isinstance(chosen, Integral) else chosen
        is_listed = isinstance(chosen, list | tuple | range | np.ndarray)
        if not (is_listed and all(isinstance(number, Integral) for number in chosen)):
            held = batches.for_each_row(Audit._prover_for, self, chosen, "rows", 1, self._progress)
            return {f"given row {k}": prover.row(own) for k, (prover, own) in enumerate(held)}
        for number in chosen:
            if isinstance(number, bool) or not 0 <= number < len(codes):
                raise InputError(f"explain: the rows are 0 to {len(codes) - 1}; found {number!r}")
        return {int(number): self.prover.row(codes[number]) for number in chosen}

    def _other_reasons(
        self, row: Any, reason: Reason, timeout: float | None = TIMEOUT, within: float | None = None
    ) -> Iterator[tuple[Constraint, ...]]:
        """Yield the conditions of proven reasons for a row, each without a feature of `reason`."""
        prover, codes = self._prover_for(row)
        return Explainer(prover).others(codes, reason, timeout, within)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.prover)

    def _prover_for(self, row: Any) -> tuple[Prover, Array]:
        """Return a prover that can answer questions about one raw `row`, and the encoded row.

        If the row lies outside the audit's feature ranges, a new prover with wider ranges is built.
        A row that breaks the constraint on valid inputs raises an InputError.
        """
        prover = self.prover
        readable, codes = prover.domain.schema.encode_readable(row)
        if len(readable) != 1:
            raise InputError(f"expected one row, found {len(readable)}")
        if not (readable[0] and prover.domain.holds(codes)[0]):
            prover = self._setup.prover(row)
            codes = prover.domain.schema.encode_one(row)
            domain = prover.domain
            refuse_invalid(domain.formula, domain.schema, codes, domain.holds(codes))
        return prover, codes[0]


def _questions(independent: Any) -> tuple[Any, ...]:
    """List the first arguments for `independent`, given several, or one name or exchange."""
    return (independent,) if isinstance(independent, Mapping) else one_or_many(independent)


def _monotone_question(question: Any) -> PairClaim:
    """Read a check of monotonicity: a feature, (feature, label) or (feature, label, rising)."""
    given = one_or_many(question)
    if not 1 <= len(given) <= 3:
        raise InputError(f"monotone takes a list of (feature, label, rising); found {question!r}")
    return PairClaim.of_monotonicity(*given)


def _values(feature: Feature) -> str:
    if feature.range is None:
        return some([spelt(value) for value in feature.listed])
    return " to ".join(spelt(feature.value(end)) for end in feature.range)
