"""Ask many random questions.

The exit status is 1 after any false answer or crash, or if over 1% are undecided or refused.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from experiments.random_questions.models import MODELS
from experiments.random_questions.trial import (
    FAILURES,
    OUTCOMES,
    PER_MODEL,
    REFUSED,
    RIGHT,
    UNDECIDED,
    Record,
    Trial,
    run_trial,
)

MOST_UNANSWERED = 0.01


def trials(count: int, seed: int, jobs: int, model: str | None) -> Iterator[Trial]:
    counts = [min(PER_MODEL, count - done) for done in range(0, count, PER_MODEL)]
    arguments = range(seed, seed + len(counts)), counts, [model] * len(counts)
    if jobs == 1:
        yield from map(run_trial, *arguments)
    else:
        with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
            yield from pool.map(run_trial, *arguments)


def print_problems(trial: Trial, model: str | None) -> None:
    """Print the first question of each kind that ended in each way other than right."""
    problems = defaultdict(list)
    for record in trial.records:
        if record.outcome != RIGHT:
            problems[record.outcome, record.question].append(record.cause)
    if problems:
        options = f"--seed {trial.seed} --count {len(trial.records)}"
        print(f"{options}{f' --model {model}' if model else ''}: {trial.model}")
    if any(outcome != UNDECIDED for outcome, _ in problems):
        print(f"  {trial.description}")
    for (outcome, question), causes in problems.items():
        print(f"  {len(causes)} {outcome}, {question}: {causes[0]:.600}", flush=True)


def print_table(done: list[Trial]) -> None:
    """Print the outcomes by kind of model, by kind of question, and in all."""
    models: dict[str, list[Record]] = defaultdict(list)
    questions: dict[str, list[Record]] = defaultdict(list)
    for trial in done:
        models[trial.model] += trial.records
        for record in trial.records:
            questions[record.question].append(record)
    everything: list[Record] = [record for trial in done for record in trial.records]
    print(f"\n{'':24}", *(f"{name:>12}" for name in ("questions", *OUTCOMES, "seconds")))
    for name, records in [*sorted(models.items()), *sorted(questions.items()), ("all", everything)]:
        counts = Counter(record.outcome for record in records)
        figures = (f"{n:12,}" for n in (len(records), *(counts[own] for own in OUTCOMES)))
        print(f"{name:24}", *figures, f"{sum(record.seconds for record in records):12.1f}")


def has_passed(done: list[Trial]) -> bool:
    counts = Counter(record.outcome for trial in done for record in trial.records)
    is_decisive = counts[UNDECIDED] + counts[REFUSED] <= MOST_UNANSWERED * counts.total()
    return is_decisive and not any(counts[outcome] for outcome in FAILURES)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="how many questions")
    parser.add_argument("--seed", type=int, default=0, help="the first model's; the others follow")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--model", choices=list(MODELS), help="draw only this kind of model")
    options = parser.parse_args(arguments)
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be 1 or more")
    done = []
    for trial in trials(options.count, options.seed, options.jobs, options.model):
        print_problems(trial, options.model)
        done.append(trial)
    print_table(done)
    return int(not has_passed(done))


if __name__ == "__main__":
    sys.exit(main())
