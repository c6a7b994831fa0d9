"""Records how many rows and inputs a list of rules covers, and puts that into words."""

from dataclasses import dataclass

from pyrulex.constraints import word
from pyrulex.results.guarantee import Inputs, Report, Share, input_noun, percent, some

_LOW = 0.5  # below this share of unseen rows, the words say that it is low


@dataclass(frozen=True)
class RowCover:
    """How many rows of X a list of rules covers.

    Attributes:
        covered: The number of rows that meet some rule.
        total: The number of rows that were considered.
        among: Which rows those are: "all", "valid", "answered" or "active".
        stopped: Whether the search for more rules reached its limit.
        unestimated: Whether that limit prevented an estimate for unseen rows.
    """

    covered: int
    total: int
    among: str
    stopped: bool = False
    unestimated: bool = False


@dataclass(frozen=True)
class Coverage:
    """How much the listed rules of a result cover. None stands for "not known".

    Attributes:
        more: The number of rules that are not listed.
        rows: How many rows of X the listed rules cover, if they were chosen to cover rows.
        inputs: How many valid inputs they cover.
        overlap: Whether some input meets two of them.
        only_active: Whether the rules say only when an output is on, and never when it is off.
        unseen: The estimated share of new rows that they cover, in the field `fidelity`.
        timed_out: Whether a time limit is the reason why `more` is not known.
    """

    more: int | None = 0
    rows: RowCover | None = None
    inputs: int | None = None
    overlap: bool | None = None
    only_active: bool = False
    unseen: Report | None = None
    timed_out: bool = False

    @property
    def complete(self) -> bool:
        """Whether all rules are listed or, for a list chosen to cover X, all rows are covered."""
        return self.more == 0 if self.rows is None else self.rows.covered == self.rows.total

    @property
    def headline(self) -> str:
        """One sentence on the share of real rows that the rules cover; empty if that is unknown."""
        which = _rows(self.rows.among if self.rows else "all")
        if self.unseen:
            return (
                f"The rules cover about {self.unseen.fidelity:.1%} of real {which}, measured on "
                f"{self.unseen.rows:,} that the search did not use."
            )
        if self.rows and self.rows.total:
            share = percent(self.rows.covered, self.rows.total)
            return f"The rules cover {share} of the {self.rows.total:,} {which} of the data."
        return ""

    def closing(self, listed: int, inputs: Inputs | None) -> str:
        """Return the sentences, printed below a list of rules, that say how much the list covers.

        `listed` is the number of rules in it, and `inputs` describes the result's valid inputs.
        """
        lines = []
        if rows := self.rows:
            share = "all" if self.complete else f"{rows.covered:,} of the"
            which = _rows(rows.among)
            lines.append(f"These {listed:,} proven rules cover {share} {rows.total:,} {which}.")
            if rows.stopped and not self.complete:
                lines.append("The search for rules stopped at its limit; rules(X) has no limit.")
            if rows.unestimated:
                lines.append("Their share of unseen rows could not be estimated within the limit.")
        elif self.timed_out:
            lines.append("The search for rules ran out of time; rules() has no limit.")
        elif not self.complete:
            lines.append(f"... and {'many' if self.more is None else f'{self.more:,}'} more rules.")
        elif self.only_active:
            lines.append("No output is active otherwise.")
        if self.unseen:
            among = self.rows.among if self.rows else "all"
            if among == "all" and inputs and inputs.new_invalid is not None:
                among = "valid"  # all rows of X are "observed", but not all new ones
            lines += _of_unseen(self.unseen, among)
        if inputs is not None and not inputs.counted:
            if self.inputs == inputs.count:
                lines.append(f"The listed rules cover all {input_noun(inputs)}.")
            elif rows or self.inputs is not None:
                lines.append(f"Some {input_noun(inputs)} may meet none of the listed rules.")
            if self.overlap:
                lines.append("The listed rules overlap.")
        elif inputs is not None and self.inputs is not None:
            whole = f"{inputs.count:,} {input_noun(inputs)}"
            part = f"{self.inputs:,} of the {whole} ({percent(self.inputs, inputs.count)})"
            lines.append(
                f"The listed rules cover {f'all {whole}' if self.inputs == inputs.count else part}"
                f"{', and they overlap' if self.overlap else ''}."
            )
        elif self.overlap:
            lines.append("The listed rules overlap; the inputs that they cover were not counted.")
        elif rows:
            lines.append("The inputs that they cover were not counted, and may be far from all.")
        return "\n".join(lines)


def _rows(among: str) -> str:
    return "rows" if among == "all" else f"{among} rows"


def _of_unseen(unseen: Report, among: str) -> list[str]:
    """Return sentences that say what share of held-out rows a list of rules covers.

    `unseen` has that share, overall and by class, with confidence intervals. `among` says which
    rows were counted: "all", or only the "valid", "answered" or "active" ones.
    """
    lines = [
        f"Of unseen {_rows(among)} they cover {'only ' * (unseen.fidelity < _LOW)}about "
        f"{unseen.fidelity:.1%} (95% interval {unseen.low:.1%} to {unseen.high:.1%})."
    ]
    if len(unseen.per_class) > 1:
        classes = [f"{word(label)}: {_with_interval(share)}" for label, share in unseen.per_class]
        lines.append(f"By the model's class, {some(classes, '; ')}.")
    if unseen.fidelity < _LOW:
        lines.append("That is a low share: the listed rules say nothing about most rows.")
    elif low := [word(label) for label, share in unseen.per_class if share.fidelity < _LOW]:
        lines.append(f"The listed rules say nothing about most rows of class {some(low)}.")
    return lines


def _with_interval(share: Share) -> str:
    return f"{share.fidelity:.0%} ({share.low:.0%} to {share.high:.0%})"
