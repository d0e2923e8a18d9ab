"""From an evaluation's runs to its figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median
from typing import TypeAlias

from bot.eval.cases import Case
from bot.eval.examiner import Run

Played: TypeAlias = tuple[Case, list[Run]]


@dataclass(frozen=True)
class Share:
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count}/{self.of}" if self.of else "-"


@dataclass(frozen=True)
class Score:
    passed: Share
    right_tools: Share
    right_arguments: Share
    needless_calls: int
    corrections: int
    stable: Share
    input_tokens: int
    output_tokens: int
    median_seconds: float
    slowest_seconds: float


def share(outcomes: Iterable[bool]) -> Share:
    listed = list(outcomes)
    return Share(sum(listed), len(listed))


def has_right_tools(case: Case, run: Run) -> bool:
    return not run.missing if case.calls else not run.needless


def score(played: list[Played]) -> Score:
    """Sum up the runs, with tokens and seconds for one. Each case must have at least one."""
    pairs = [(case, run) for case, runs in played for run in runs]
    every = [run for _, run in pairs]
    return Score(
        passed=share(not run.faults for run in every),
        right_tools=share(has_right_tools(case, run) for case, run in pairs),
        right_arguments=share(
            not run.wrong_arguments for case, run in pairs if case.calls and not run.missing
        ),
        needless_calls=sum(len(run.needless) for run in every),
        corrections=sum(len(run.corrections) for run in every),
        stable=share(
            len({frozenset(run.faults) for run in runs}) == 1 for _, runs in played if runs[1:]
        ),
        input_tokens=round(fmean(run.input_tokens for run in every)),
        output_tokens=round(fmean(run.output_tokens for run in every)),
        median_seconds=round(median(run.seconds for run in every), 2),
        slowest_seconds=round(max(run.seconds for run in every), 2),
    )
