"""Try many random models. The exit status is 1 if any gave wrong rules or a crash."""

import argparse
import sys

from experiments.random_models.trial import BLACK_BOX, LIBRARIES, OUTCOMES, READ, Trial, run_trial


def report(trials: list[Trial]) -> None:
    for library in dict.fromkeys(trial.library for trial in trials):
        own = [trial for trial in trials if trial.library == library]
        print(f"{library}: {len(own)} models")
        for outcome in OUTCOMES:
            alike = [trial for trial in own if trial.outcome == outcome]
            print(f"  {len(alike):4} {outcome}")
            if outcome not in (READ, BLACK_BOX):
                for trial in alike:
                    print(f"         {trial}")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500, help="how many models")
    parser.add_argument("--seed", type=int, default=0, help="the first model's; the others follow")
    parser.add_argument("--library", choices=list(LIBRARIES), help="default: all but PyTorch")
    options = parser.parse_args(arguments)
    seeds = range(options.seed, options.seed + options.count)
    trials = [run_trial(seed, options.library) for seed in seeds]
    report(trials)
    return int(any(trial.failed for trial in trials))


if __name__ == "__main__":
    sys.exit(main())
