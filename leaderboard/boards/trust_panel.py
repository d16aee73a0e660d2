"""Says what the server checked of an entry, what it found, and what it did not check."""

from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet
from django.urls import reverse

from leaderboard.boards.cautions import cautions_of, counted, tasks_without_result
from leaderboard.boards.lines import Line
from leaderboard.entries.models import Entry, Finding
from leaderboard.entries.models.attempts import AWAITS_AUDIT
from leaderboard.scoring.display import percent
from leaderboard.scoring.trust import Trust

_TESTED = Q(result__bits__isnull=False)
_COUNTS = {
    "tested": _TESTED,
    "replayed": _TESTED & Q(server_trust=Trust.REPLAYED),
    "hosted": _TESTED & Q(server_trust=Trust.HOSTED),
    "probed": Q(result__originality__detection__compared__gt=0, result__originality__detection__skipped=None),
    "detecting": Q(result__originality__detection__differing__gt=0),
    "trajectories": ~Q(trajectory=""),
    # The audit counts the reference's runs only where it could read every command.
    "audited": ~Q(trajectory="") & ~AWAITS_AUDIT & Q(reference_runs__isnull=False),
}
_CAUTION_ANCHORS = {
    "disqualified task": "#history",
    "disputed": "#reruns",
    "resent": "#resent",
    "non-standard": "#conditions",
}


class Statement(NamedTuple):
    text: str
    link: str = ""
    caution: str = ""


@dataclass
class TrustPanel:
    summary: str
    checked: list[Statement] = field(default_factory=list)
    found: list[Statement] = field(default_factory=list)
    not_checked: list[Statement] = field(default_factory=list)


def trust_panel(entry: Entry, line: Line, findings: QuerySet[Finding]) -> TrustPanel:
    """Describe the entry on all its tasks. `findings` are those that the reader may see."""
    panel = TrustPanel(Trust(line.trust).meaning)
    for caution in cautions_of(line):
        panel.found.append(Statement(caution.reason, _CAUTION_ANCHORS.get(caution.label, ""), caution.label))
    if line.attempted is None:
        text = "Everything. The server has no test results, solutions or agent logs for this entry."
        panel.not_checked.append(Statement(text))
        return panel
    counts = entry.attempts.filter(task__retired=False).aggregate(
        **{name: Count("pk", filter=condition) for name, condition in _COUNTS.items()}
    )
    if line.trust == Trust.REPORTED:
        panel.summary = _why_reported(line.attempted, counts["tested"])
    _add_tests(panel, line, counts)
    _add_originality(panel, line, counts)
    _add_audit(panel, line.attempted, counts)
    _add_missing_tasks(panel, entry, line)
    if panel.checked or findings.exists():
        panel.found.append(_findings(findings))
    return panel


def _why_reported(attempted: int, tested: int) -> str:
    if not tested:
        return "This score comes from those who ran the agent. The server has not tested it."
    if tested < attempted:
        return "The server has tested only some tasks. Any other results are the team's own."
    return "The server tested this, but keeps it at this level: the solutions could have faked part of it."


def _tasks(count: int, attempted: int, every: str = "all") -> str:
    if count < attempted:
        return f"{count} of the {attempted} attempted tasks"
    return "the 1 attempted task" if attempted == 1 else f"{every} {attempted} attempted tasks"


def _add_tests(panel: TrustPanel, line: Line, counts: dict[str, int]) -> None:
    attempted, guide = line.attempted or 0, reverse("guide", args=["scoring"]) + "#checked"
    done = {
        "hosted": "The server ran the agent itself for {}.",
        "replayed": "The server rebuilt the solution from the agent's recorded commands for {}.",
        "tested": "The server tested the solution for {}.",
    }
    panel.checked += [Statement(done[n].format(_tasks(counts[n], attempted))) for n in done if counts[n]]
    if untested := attempted - counts["tested"]:
        text = f"The server has not tested a solution for {_tasks(untested, attempted, 'any of the')}."
        if line.claimed_share:
            text += f" So {percent(line.claimed_share)} of the score rests on the team's claim."
        panel.not_checked.append(Statement(text))
    if line.unguarded_share and (mean := line.mean_pass_rate):
        without = mean * (1 - line.unguarded_share)
        text = (
            "Some tests had to run where the solution could alter their results. Without those passes, the "
            f"mean pass rate would be {percent(without)} instead of {percent(mean)}."
        )
        panel.not_checked.append(Statement(text, guide))
    if line.left_out_tests:
        text = f"The score leaves out {counted(line.left_out_tests, 'test')} that the original program"
        panel.not_checked.append(Statement(f"{text} does not always pass on this server.", guide))


def _add_originality(panel: TrustPanel, line: Line, counts: dict[str, int]) -> None:
    attempted, guide = line.attempted or 0, reverse("guide", args=["cleanroom"]) + "#originality"
    checks = (
        (
            line.overlap_checked_tasks,
            "It compared the code with the original program's source for {}.",
            "copy the original program's source",
        ),
        (
            line.varied_checked_tasks,
            "It changed the tests' inputs for {}, to catch memorised answers.",
            "hold memorised answers",
        ),
        (
            counts["probed"],
            "For {}, it looked for code that behaves differently when tested.",
            "behave differently when tested",
        ),
    )
    gaps: dict[int, list[str]] = {}
    for count, done, question in checks:
        if count:
            panel.checked.append(Statement(done.format(_tasks(count, attempted))))
        if count < attempted:
            gaps.setdefault(attempted - count, []).append(question)
    for count, questions in gaps.items():
        text = f"Whether the solutions {', or '.join(questions)} ({_tasks(count, attempted)})."
        panel.not_checked.append(Statement(text, guide))
    if line.highest_source_overlap is not None:
        share = percent(line.highest_source_overlap, 0)
        text = f"The highest overlap with the original's source is {share}. A little is normal."
        panel.found.append(Statement(text, guide))
    if line.varied_input_agreement is not None:
        share = percent(line.varied_input_agreement, 0)
        text = (
            "The server changed the inputs of tests that the solutions pass. The solutions were right "
            f"on {share} of the changed inputs. A low figure suggests memorised answers."
        )
        panel.found.append(Statement(text, guide))
    if counts["detecting"]:
        text = f"On {counted(counts['detecting'])}, the solution answered differently while it was tested."
        panel.found.append(Statement(text, guide))


def _add_audit(panel: TrustPanel, attempted: int, counts: dict[str, int]) -> None:
    if counts["audited"]:
        text = "The server searched the agent's log for forbidden commands for {}."
        panel.checked.append(Statement(text.format(_tasks(counts["audited"], attempted))))
    if rest := attempted - counts["audited"]:
        why = "is missing, or was not read in full" if counts["trajectories"] else "was not sent"
        text = f"Whether the agent kept to the rules ({_tasks(rest, attempted)}). Its log {why}."
        panel.not_checked.append(Statement(text))


def _add_missing_tasks(panel: TrustPanel, entry: Entry, line: Line) -> None:
    if line.awaiting_result:
        text = f"It has no result for {counted(line.awaiting_result)} that it attempted."
        panel.not_checked.append(Statement(text, reverse("entry-jobs", args=[entry.slug])))
    missing = tasks_without_result(line)
    if missing and not line.pending and all(each.caution != "partial" for each in panel.found):
        text = f"It has no result for {missing} of the {line.tasks} tasks. A task without a result scores 0."
        panel.found.append(Statement(text))


def _findings(findings: QuerySet[Finding]) -> Statement:
    states = dict(findings.order_by().values_list("state").annotate(count=Count("pk")))
    upheld, waiting = states.get(Finding.State.UPHELD, 0), states.get(Finding.State.OPEN, 0)
    text = f"Moderators have upheld {counted(upheld, 'finding') if upheld else 'no finding'}."
    if waiting:
        text += f" They have yet to decide on {counted(waiting, 'finding')}."
    else:
        text += " A finding is a suspected breach of the rules, and is public only if they uphold it."
    return Statement(text, "#findings" if states else "")
