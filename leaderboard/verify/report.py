"""Writes a run's verdict as JSON, or as Markdown for a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec

from evaluation.trajectories import mask_text
from leaderboard.formats.registry import STRUCK_TESTS_FILE
from leaderboard.formats.run import one_line
from leaderboard.scoring.display import percent, tally
from leaderboard.scoring.rule import SuiteScore, TaskScore
from leaderboard.verify.verdict import Concern, Conclusion, RunVerdict, TaskVerdict

_HEADLINES = {
    Conclusion.NOTHING_FOUND: "Nothing was found.",
    Conclusion.NEEDS_A_LOOK: "Something needs a look.",
    Conclusion.NOT_ALL_CHECKED: "Nothing was found, but not everything was checked.",
}
_MOST_NAMED = 5


def as_json(verdict: RunVerdict) -> str:
    fields = {
        "name": verdict.name,
        "suite": verdict.suite.slug,
        "conclusion": verdict.conclusion.name.lower(),
        "totals": _totals(verdict),
        "implausible": verdict.implausible,
        "findings": verdict.findings,
        "not_checked": verdict.not_checked,
        "tasks": _shown_tasks(verdict),
        "warnings": verdict.warnings,
        "host": verdict.host,
    }
    return msgspec.json.format(msgspec.json.encode(fields)).decode()


def as_markdown(verdict: RunVerdict) -> str:
    tasks = _shown_tasks(verdict)
    if verdict.runs > 1:
        tasks = [replace(task, task=f"{task.task}, run {task.run}") for task in tasks]
    run_here = [task for task in tasks if task.reference]
    findings = [_finding("The run", found) for found in verdict.findings]
    findings += [_finding(_code(task.task), found) for task in tasks for found in task.findings]
    not_checked = _by_sentence((sentence, task.task) for task in tasks for sentence in task.not_checked)
    notes = _by_sentence((sentence, task.task) for task in tasks for sentence in task.notes)
    sections = {
        "Findings": findings,
        "Implausible": _listed(verdict.implausible),
        "Not checked": [*_listed(verdict.not_checked), *not_checked],
        "Claimed against reproduced": _results_table(run_here),
        "The original program on this host": _reference_table(run_here),
        "Notes": [*notes, *_listed(verdict.warnings)],
        "Host": _listed(f"{name.capitalize()}: {value}" for name, value in verdict.host.items()),
    }
    lines = [
        f"## Verification of {_code(verdict.name)}",
        "",
        f"**{_HEADLINES[verdict.conclusion]}** Suite: {_text(verdict.suite.title)}. "
        f"Tasks tested here: {sum(bool(task.reproduced) for task in tasks)} of {len(tasks)}.",
        "",
        *_totals_table(verdict),
    ]
    if struck := sum({task.task: task.struck for task in verdict.tasks}.values()):
        lines += [
            "",
            f"The checkout's {_text(STRUCK_TESTS_FILE)} takes {struck:,} test{'s' * (struck != 1)} of this "
            "run's tasks out of scoring. The scores here follow it, except where a claim is only a rate.",
        ]
    for title, body in sections.items():
        lines += ["", f"### {title}", "", *body] if body else []
    return "\n".join(lines)


def _shown_tasks(verdict: RunVerdict) -> list[TaskVerdict]:
    """Hide what could name a test, on a suite that keeps its tests private."""
    if not verdict.suite.private_tests:
        return verdict.tasks

    def hidden(names: list[str]) -> list[str]:
        return ["a private test"] * len(names)

    return [
        replace(
            task,
            reference=task.reference
            and msgspec.structs.replace(task.reference, left_out=hidden(task.reference.left_out)),
            lost_to_guard=hidden(task.lost_to_guard),
            findings=[found if found.command else replace(found, evidence="") for found in task.findings],
            notes=[],
        )
        for task in verdict.tasks
    ]


def _totals(verdict: RunVerdict) -> dict[str, dict[str, Any]]:
    """Total the claims, and compare them with the results on the tasks that were tested."""

    def total(scores: Iterable[TaskScore | None], tasks: int, runs: int) -> dict[str, Any]:
        figures = asdict(SuiteScore.of([score for score in scores if score], tasks))
        return {name: value if name == "mean_pass_rate" else value / runs for name, value in figures.items()}

    tested = [task for task in verdict.tasks if task.reproduced]
    totals, tested_runs = {}, len({task.run for task in tested})
    if any(task.claimed for task in verdict.tasks):
        totals["claimed"] = total(
            (task.claimed for task in verdict.tasks), len(verdict.suite.tasks) * verdict.runs, verdict.runs
        )
    if any(task.claimed for task in tested):
        totals["claimed_where_tested"] = total((task.claimed for task in tested), len(tested), tested_runs)
    if tested:
        totals["reproduced"] = total((task.reproduced for task in tested), len(tested), tested_runs)
    return totals


def _totals_table(verdict: RunVerdict) -> list[str]:
    titles = {
        "claimed": f"Claimed, over all {len(verdict.suite.tasks)} tasks",
        "claimed_where_tested": "Claimed, over the tasks tested here",
        "reproduced": "Reproduced, over the tasks tested here",
    }
    rows = [
        (
            titles[key],
            tally(total["resolved"]),
            tally(total["almost_resolved"]),
            percent(total["mean_pass_rate"]),
        )
        for key, total in _totals(verdict).items()
    ]
    return _table(("", "Resolved", "Almost resolved", "Mean pass rate"), rows)


def _results_table(tasks: list[TaskVerdict]) -> list[str]:
    rows = [
        (
            _code(task.task),
            _score(task.claimed),
            _score(task.reproduced),
            str(task.trust),
            *(
                "not checked" if share is None else percent(share, 0)
                for share in (task.source_overlap, task.variant_agreement)
            ),
        )
        for task in tasks
    ]
    return _table(
        ("Task", "Claimed", "Reproduced", "Trust", "Source overlap", "Right on changed inputs"), rows
    )


def _reference_table(tasks: list[TaskVerdict]) -> list[str]:
    rows = [
        (
            _code(task.task),
            f"{found.checked:,}",
            f"{found.unguarded:,}",
            _count(found.left_out),
            _count(task.lost_to_guard),
        )
        for task in tasks
        if (found := task.reference)
    ]
    header = (
        "Task",
        "Tests passed from a separate container",
        "Passed only in the tests' container",
        "Failed, so left out",
        "Tests that the solution fails only in a separate container",
    )
    return _table(header, rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)] if rows else []


def _finding(where: str, found: Concern) -> str:
    command = f" {_code(found.command)}" if found.command else ""
    return f"- {where}: {_code(found.rule)}. {_text(found.evidence)}{command}"


def _by_sentence(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """List each sentence once, with the tasks that it holds for."""
    tasks: dict[str, list[str]] = {}
    for sentence, task in pairs:
        tasks.setdefault(sentence, []).append(task)
    return (f"- {_names(names)}: {_text(sentence)}" for sentence, names in tasks.items())


def _listed(sentences: Iterable[str]) -> list[str]:
    return [f"- {_text(sentence)}" for sentence in sentences]


def _score(score: TaskScore | None) -> str:
    if score is None:
        return "none"
    return percent(score.pass_rate) + (
        "" if score.total is None else f" ({score.passed:,} of {score.total:,})"
    )


def _count(names: list[str]) -> str:
    return f"{len(names):,}: {_names(names)}".replace("|", "\\|") if names else "0"


def _names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(map(_code, names[:_MOST_NAMED])) + more


def _code(text: str) -> str:
    return "`{}`".format(one_line(mask_text(text), 300).replace("`", "'"))


def _text(text: str) -> str:
    """Escape a sentence that may quote the run, so that it adds no markup, link or mention."""
    escaped = re.sub(r"[\\`*_\[\]<>&~$]", r"\\\g<0>", one_line(mask_text(text), 1000))
    return re.sub(r"@|#(?=\d)|:(?=//)|www(?=\.)", "\\g<0>\u2060", escaped)
