"""Reading a policy from TOML, and finding the mistakes that show without the model."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from typing import Any

from pyrulex._util.files import FilePath, existing
from pyrulex._util.options import positive
from pyrulex.auditing.findings import AnyClaim, SameAnswer
from pyrulex.constraints import TRUE, Constraint, all_of, as_constraint, implies
from pyrulex.constraints.concepts import unfolded
from pyrulex.constraints.formula import conjuncts
from pyrulex.errors import InputError, LimitError, listing
from pyrulex.prover.searching import TIMEOUT
from pyrulex.results.pairing import PairClaim

_KINDS = ("claim", "independent", "monotone", "unchanged")
_POLICY_KEYS = ("check", "constraint", "define", "favourable", "ranges", "timeout")
_CHECK_KEYS = ("name", *_KINDS, "where", "allow", "timeout")


@dataclass(frozen=True)
class PolicyCheck:
    """One check of a policy, with its definitions unfolded.

    Attributes:
        name: what the policy calls it.
        statement: the claim in words, as the policy gives it.
        claim: the claim itself. A formula has the check's `where` as its premise.
        allow: the share of rows that may break it, or None if it must be proven.
        timeout: the seconds for its proof.
    """

    name: str
    statement: str
    claim: AnyClaim
    allow: float | None
    timeout: float


@dataclass(frozen=True)
class Policy:
    """The checks of a policy, its definitions, and what it says of the valid inputs."""

    checks: tuple[PolicyCheck, ...]
    definitions: Mapping[str, Constraint]
    constraint: Constraint
    ranges: Mapping[str, Any]
    favourable: Any

    @property
    def named(self) -> set[str]:
        """The features and labels that the checks and the definitions name."""
        claims = [*self.definitions.values(), *(check.claim for check in self.checks)]
        return {
            name for c in claims for name in (c.features if isinstance(c, Constraint) else c.named)
        }


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Start the message of any InputError in a `with` block with the `place` in the policy."""
    try:
        yield
    except (InputError, LimitError) as error:
        raise InputError(f"{place}: {error}") from None


def read_policy(source: FilePath | Mapping[str, Any]) -> Policy:
    """Read a policy from its TOML file, or from a dict of the same form.

    Raises:
        InputError: for any mistake, with the name of the check that has it.
    """
    document = source if isinstance(source, Mapping) else _read_toml(source)
    with blaming("the policy"):
        _refuse_unknown(document, _POLICY_KEYS)
        defined = _typed(document, "define", Mapping, "a table of names and formulas", {})
        for name in defined:
            _typed(defined, name, str, "a formula in quotes")
        ranges = _typed(document, "ranges", Mapping, "a table such as { age = [18, 100] }", {})
        listed = _typed(document, "check", list, "given as [[check]] tables", [])
        timeout = positive("timeout", document.get("timeout", TIMEOUT))
        if not listed:
            raise InputError("it has no checks. Start each one with a line [[check]]")
    definitions = {}
    for name, text in defined.items():  # first alone, so that a slip is blamed on the right one
        with blaming(f"the definition {name!r}"):
            unfolded(text, {})
    checks = tuple(_check(k, own, defined, timeout) for k, own in enumerate(listed, 1))
    for name, text in defined.items():
        with blaming(f"the definition {name!r}"):
            definitions[name] = unfolded(text, defined)
    names = [check.name for check in checks]
    for name in (name for k, name in enumerate(names) if name in names[:k]):
        raise InputError(f"the policy has two checks with the name {name!r}")
    with blaming("the policy's constraint"):
        constraint = _formula(document.get("constraint", []), defined)
    return Policy(checks, definitions, constraint, ranges, document.get("favourable"))


def _read_toml(path: FilePath) -> dict[str, Any]:
    if not isinstance(path, str | PathLike):
        raise InputError(f"a policy is the path of a TOML file, or a dict; found {path!r:.80}")
    try:
        return tomllib.loads(existing(path).read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _check(number: int, given: Any, defined: Mapping[str, str], timeout: float) -> PolicyCheck:
    """Read the check with this `number`, counting from 1. `timeout` is the policy's default."""
    name = given.get("name") if isinstance(given, Mapping) else None
    with blaming(f"the check {name!r}" if name else f"check {number}"):
        if not isinstance(given, Mapping):
            raise InputError("it must be a [[check]] table")
        _refuse_unknown(given, _CHECK_KEYS)
        if not (isinstance(name, str) and name.strip()):
            raise InputError('it needs a name, as in name = "Sex matters for few"')
        if len(kinds := [kind for kind in _KINDS if kind in given]) != 1:
            raise InputError(f"it needs exactly one of {listing(_KINDS)}; found {len(kinds)}")
        allow = given.get("allow")
        is_number = isinstance(allow, int | float) and not isinstance(allow, bool)
        if allow is not None and not (is_number and 0 <= allow <= 1):
            raise InputError(f"allow is a share from 0 to 1, such as 0.01; found {allow!r}")
        where = _formula(given.get("where", []), defined)
        statement, claim = _claim(kinds[0], given, where, defined)
        if where != TRUE:
            statement += f", where {given['where'] if isinstance(given['where'], str) else where}"
        seconds = positive("timeout", given.get("timeout", timeout))
        return PolicyCheck(name, " ".join(statement.split()), claim, allow, seconds)


def _claim(
    kind: str, given: Mapping[str, Any], where: Constraint, defined: Mapping[str, str]
) -> tuple[str, AnyClaim]:
    """Read what a check of this `kind` claims; return it in words, and as data."""
    if kind == "unchanged":
        if given[kind] is not True:
            raise InputError(f"unchanged can only be true; found {given[kind]!r}")
        return "the answer is the same as the old model's", SameAnswer(where)
    if kind == "claim":
        formula = _formula(text := _typed(given, kind, str, "a formula in quotes"), defined)
        # Each conjunct stays at the top, where it is checked for being vacuous.
        return text, all_of(c if where == TRUE else implies(where, c) for c in conjuncts(formula))
    if kind == "independent":
        claim = PairClaim.of_independence(given[kind], where)
    else:
        parts = given[kind] if isinstance(given[kind], list) else [given[kind]]
        if not 1 <= len(parts) <= 3:
            raise InputError('monotone is [feature, label], or [feature, label, false] for "less"')
        claim = PairClaim.of_monotonicity(*parts)._replace(where=where)
    return str(claim._replace(where=TRUE)), claim


def _formula(texts: Any, defined: Mapping[str, str]) -> Constraint:
    """Read a formula, or a list of formulas that must all hold, and unfold its definitions."""
    texts = texts if isinstance(texts, list) else [texts]
    for text in (text for text in texts if not isinstance(text, str)):
        raise InputError(f"expected a formula in quotes, found {text!r:.80}")
    return all_of(as_constraint(t) if t == "observed" else unfolded(t, defined) for t in texts)


def _typed(table: Mapping[str, Any], key: str, kind: Any, what: str, default: Any = None) -> Any:
    """Return the value of `key`, or raise an InputError which says that it must be `what`."""
    if not isinstance(value := table.get(key, default), kind):
        raise InputError(f"{key} must be {what}; found {value!r:.80}")
    return value


def _refuse_unknown(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in (key for key in table if key not in known):
        near = get_close_matches(str(key).lower(), known, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"the keys are {listing(known)}"
        if key in _POLICY_KEYS:
            hint = "in TOML, it must stand above the first line in square brackets"
        raise InputError(f"unknown key {key!r}; {hint}")
