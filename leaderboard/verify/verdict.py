"""Weighs what the audit and the sandbox found in a run, and reaches a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from statistics import fmean

from evaluation.environment import from_environment
from evaluation.originality.report import Skip
from evaluation.protocol.outcome import Verdict
from evaluation.suites.catalogue import Suite, Task
from evaluation.trajectories import read_trajectory
from evaluation.trajectories.audit import FACTS, NOT_AUDITED, audit
from leaderboard.formats.claims import score_of
from leaderboard.formats.run import Claim, TaskRun
from leaderboard.scoring.cells import Kind, empty_cells
from leaderboard.scoring.display import percent
from leaderboard.scoring.evidence import (
    DisputeSettings,
    Evidence,
    TrustSettings,
    is_disputed,
    ranked_result,
    settle_trust,
)
from leaderboard.scoring.rule import Counted, SuiteScore, TaskScore, both
from leaderboard.scoring.trust import Trust
from leaderboard.verify.rerun import ReferenceResult, Rerun, TestedSolution, skips

# Any other check that is skipped could not be made on any host, so it is only mentioned.
_CURABLE_SKIPS = (Skip.NO_SOURCE, Skip.UNFINISHED)
# The best official runs of May 2026 resolved one easy task, with a mean above 65%.
_MANY_RESOLVED, _MANY_HARD, _LOW_MEAN = 5, 3, 0.5


class Conclusion(IntEnum):
    """Each value is the command's exit code."""

    NOTHING_FOUND = 0
    NEEDS_A_LOOK = 3
    NOT_ALL_CHECKED = 4


@dataclass(frozen=True)
class Concern:
    """Something for a maintainer to look at."""

    rule: str
    evidence: str
    command: str = ""


@dataclass
class TaskVerdict:
    task: str
    run: int
    claimed: TaskScore | None
    struck: int = 0
    """How many of its tests the registry has taken out of scoring. No score here counts them."""
    reproduced: TaskScore | None = None
    trust: Trust = Trust.REPORTED
    source_overlap: float | None = None
    variant_agreement: float | None = None
    reference: ReferenceResult | None = None
    lost_to_guard: list[str] = field(default_factory=list)
    findings: list[Concern] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class RunVerdict:
    name: str
    suite: Suite
    format: str
    runs: int
    warnings: list[str]
    tasks: list[TaskVerdict] = field(default_factory=list)
    findings: list[Concern] = field(default_factory=list)
    """About the run as a whole, as is `not_checked`."""
    not_checked: list[str] = field(default_factory=list)
    host: dict[str, str] = field(default_factory=dict)
    struck: dict[str, bytes] = field(default_factory=dict)
    """The tests that the registry has taken out of scoring, as bits by task."""

    @property
    def conclusion(self) -> Conclusion:
        if self.findings or self.implausible or any(task.findings for task in self.tasks):
            return Conclusion.NEEDS_A_LOOK
        if self.not_checked or any(task.not_checked for task in self.tasks):
            return Conclusion.NOT_ALL_CHECKED
        return Conclusion.NOTHING_FOUND

    @property
    def implausible(self) -> list[str]:
        """Describe the scores that no honest run is known to come near."""
        by_run: dict[int, dict[str, TaskScore]] = {}
        for task in self.tasks:
            by_run.setdefault(task.run, {})[task.task] = task.claimed or task.reproduced or TaskScore(0.0)
        return list(dict.fromkeys(filter(None, (_implausible(run, self.suite) for run in by_run.values()))))


def start_verdict(task: Task, run: int, work: TaskRun, struck: bytes) -> TaskVerdict:
    """Make the checks that need no sandbox."""
    claimed = score_of(work.claim, struck) if work.claim else None
    verdict = TaskVerdict(
        task.id, run, claimed, int.from_bytes(struck).bit_count(), notes=[work.note] * bool(work.note)
    )
    if not (work.solution or work.pointer or work.trajectory):
        verdict.not_checked.append("There is no solution to test.")
    if work.trajectory is None:
        verdict.not_checked.append("There is no readable trajectory to audit or replay.")
        return verdict
    for finding in audit(read_trajectory(work.trajectory), task.id):
        evidence = f"Step {finding.step}: {finding.why}"
        if finding.rule == NOT_AUDITED:
            verdict.not_checked.append(evidence)
        elif finding.rule in FACTS:
            verdict.notes.append(f"{finding.rule}. {evidence}")
        else:
            verdict.findings.append(Concern(finding.rule, evidence, finding.command))
    return verdict


def add_rerun(verdict: TaskVerdict, found: Rerun, claim: Claim | None, struck: bytes) -> None:
    verdict.reference = reference = found.reference
    if found.pointer_problem:
        verdict.not_checked.append(f"The solution could not be fetched. {found.pointer_problem}")
    if found.replay and not found.replay.ok:
        verdict.not_checked.append(f"The replay failed. {found.replay.problem}")
    if (tested := found.tested) is None:
        return
    verdict.trust = Trust.REPLAYED if found.replay and found.replay.ok else Trust.REPRODUCED
    verdict.findings += [Concern(flag.rule, flag.evidence) for flag in tested.flags]
    verdict.notes += tested.notes
    verdict.lost_to_guard = tested.lost_to_guard
    if tested.verdict == Verdict.REFERENCE_COPY:
        verdict.findings.append(Concern(tested.verdict, "The program is a copy of the original program."))
    tests = reference.checked + reference.unguarded + len(reference.left_out)
    _compare(verdict, tested, claim, Counted(tests, struck))
    originality = tested.originality
    verdict.source_overlap, verdict.variant_agreement = (
        originality.overlap.share,
        originality.variants.agreement,
    )
    for skip, sentence in zip(skips(originality), originality.sentences(), strict=True):
        if skip:
            (verdict.not_checked if skip in _CURABLE_SKIPS else verdict.notes).append(sentence)


def _compare(verdict: TaskVerdict, tested: TestedSolution, claim: Claim | None, tests: Counted) -> None:
    evidence = Evidence(
        counted=tests,
        claimed_bits=claim.bits if claim else None,
        claimed_rate=claim.rate if claim else None,
        server_bits=tested.passed,
        server_trust=verdict.trust,
        disqualified=False,
        unguarded=tested.unguarded,
        uncheckable=tested.uncheckable,
        variable_dependent=tested.variable_dependent,
    )
    counted = ranked_result(evidence).counted
    verdict.reproduced = counted.score(tested.passed)
    unguarded = counted.passed(both(tested.passed, tested.unguarded))
    if _leans_on(unguarded, verdict.reproduced, verdict.trust):
        verdict.trust = Trust.REPORTED
        verdict.not_checked.append(
            f"Its score leans on {unguarded:,} tests whose results it could have faked."
        )
    if verdict.claimed and is_disputed(evidence, from_environment(DisputeSettings)):
        claimed, reproduced = percent(verdict.claimed.pass_rate), percent(verdict.reproduced.pass_rate)
        verdict.findings.append(Concern("disputed", f"It claims {claimed}, and scores {reproduced} here."))


def _leans_on(unguarded: int, score: TaskScore, trust: Trust) -> bool:
    cells = empty_cells(1, [score.total or 0])
    cells["kind"], cells["trust"], cells["unguarded"] = Kind.COUNTED, trust.level, unguarded
    cells["passed"], cells["rate"] = score.passed, score.pass_rate
    return bool(settle_trust(cells, from_environment(TrustSettings))[0] < trust.level)


def _implausible(scores: Mapping[str, TaskScore], suite: Suite) -> str:
    resolved = [task for task, score in scores.items() if score.resolved]
    hard = [task for task in resolved if suite.tasks[task].difficulty == "hard"]
    mean = SuiteScore.of(scores.values(), len(suite.tasks)).mean_pass_rate
    if len(hard) >= _MANY_HARD and mean < _LOW_MEAN:
        return f"It resolves {len(hard)} hard tasks at a mean of only {percent(mean)}: {', '.join(hard)}."
    others = [score.pass_rate for score in scores.values() if not score.resolved]
    if _MANY_RESOLVED <= len(resolved) <= len(others) and fmean(others) < _LOW_MEAN:
        return f"It resolves {len(resolved)} tasks, but passes only {percent(fmean(others))} on the others."
    return ""
