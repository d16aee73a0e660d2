"""Writes a board as Markdown or LaTeX, and an entry as an Every Eval Ever record."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from django.utils.text import slugify

from leaderboard.boards.cautions import cautions_of
from leaderboard.boards.lines import Line
from leaderboard.boards.standings import Board
from leaderboard.entries.models import Entry, Suite
from leaderboard.pages.citations import latex_text
from leaderboard.scoring.display import percent, tally
from leaderboard.scoring.statistics import CONFIDENCE
from leaderboard.text import one_line

SITE = "Cleanroom Leaderboard"
_HEADINGS = ("Rank", "Model", "Resolved", "Almost resolved", "Mean pass rate", "Trust")
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#!]")
# Plain pdfLaTeX stops at any other character, unless the document loads fonts for it.
_NOT_IN_LATEX = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ·“”’–—]")  # noqa: RUF001


def board_caption(board: Board) -> str:
    """Say what a board's figures are of, with every filter."""
    filters, results, whole = board.filters, board.results, board.unfiltered
    tasks = f"on all {len(whole.tasks)} tasks"
    if len(results.tasks) < len(whole.tasks):
        tasks = f"on {len(results.tasks)} of its {len(whole.tasks)} tasks"
    chosen, shown = filters.tasks_in_words(whole.tasks), filters.entries_in_words()
    sentences = [f"{board.suite}, {tasks}: {chosen}." if chosen else f"{board.suite}, {tasks}."]
    if len(results.entries) < len(whole.entries):
        covered = f"{len(results.entries):,} of the {len(whole.entries):,} entries"
        sentences.append(f"It ranks {covered}, since the others lack the results that this needs.")
    if shown:
        sentences.append(f"Only some entries are shown, and they keep their ranks: {shown}.")
    if any(entry.private for entry in results.entries):
        sentences.append("Private entries are ranked as if they were published.")
    return " ".join(sentences)


def markdown_table(lines: Sequence[Line], caption: str) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SIGNS.sub(r"\\\g<0>", one_line(text, len(text)))

    head, *body = (f"| {' | '.join(map(escaped, row))} |" for row in (_HEADINGS, *map(_row, lines)))
    return "\n".join([head, "|--:|:--|--:|--:|--:|:--|", *body, "", escaped(caption), ""])


def latex_table(lines: Sequence[Line], caption: str) -> str:
    """Write a table that needs no package."""

    def escaped(text: str) -> str:
        return _NOT_IN_LATEX.sub(
            lambda sign: f"(U+{ord(sign[0]):04X})", latex_text(one_line(text, len(text)))
        )

    head, *body = (f"{' & '.join(map(escaped, row))} \\\\" for row in (_HEADINGS, *map(_row, lines)))
    start = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        f"\\caption{{{escaped(caption)}}}",
    ]
    table = [r"\begin{tabular}{rp{0.24\linewidth}rrrl}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*start, *table, r"\end{tabular}", r"\end{table}", ""])


def _row(line: Line) -> list[str]:
    name = ", ".join(dict.fromkeys(filter(None, (line.model, line.agent, *line.distinction.split(", ")))))
    name += f" ({', '.join(marks)})" if (marks := _marks(line)) else ""
    if line.pending:
        return ["", name, "", "", "", "pending"]
    counts = (line.resolved or 0, line.almost_resolved or 0)
    resolved, almost = (f"{percent(count / line.tasks)} ({tally(count)})" for count in counts)
    mean = "" if line.mean_pass_rate is None else percent(line.mean_pass_rate)
    return [str(line.rank), name, resolved, almost, mean, line.trust]


def _marks(line: Line) -> list[str]:
    """List every caution, since a copy has no link to the entry's page."""
    runs, missing = getattr(line, "runs", 1), getattr(line, "missing_runs", 0)
    marks = {
        "private": line.private,
        "example": line.example,
        f"mean of {runs} runs": runs > 1,
        f"run {line.run} of several": runs == 1 and line.run and not missing,
        f"{missing} more left out": missing,
        f"{line.attempted} tasks attempted": line.attempted is not None and line.attempted < line.tasks,
        f"{line.awaiting_result} without a result": line.awaiting_result,
    }
    return [mark for mark, applies in marks.items() if applies] + [each.label for each in cautions_of(line)]


def every_eval_ever(entry: Entry, suite: Suite, line: Line, chosen: str, url: str) -> dict[str, Any]:
    """Build the entry's record, in version 0.3.0 of that project's schema. `chosen` describes the filters."""
    now = str(int(time.time()))
    model_id = line.model if "/" in line.model else f"{slugify(line.provider) or 'unknown'}/{line.model}"
    weights = {True: "open_weights", False: "closed_weights", None: "unknown"}[line.open_weights]
    about = {"trust": line.trust, "submitted_by": line.team, "notes": ", ".join(_marks(line)), "url": url}
    run = {"agent": line.agent, "departures": line.departures, "mean_cost_usd": line.mean_cost_usd}
    # Other tasks or tests make another benchmark, which must not be mistaken for the official one.
    name = f"{suite} ({chosen})" if chosen else str(suite)
    shared = {
        "evaluation_name": name,
        "source_data": {
            "dataset_name": name,
            "source_type": "other",
            "additional_details": _as_text({"tasks": line.tasks, "attempted": line.attempted}),
        },
        "generation_config": {"additional_details": _as_text(run)},
    }
    return {
        "schema_version": "0.3.0",
        "evaluation_id": f"{suite.slug}/{model_id}/{now}",
        "retrieved_timestamp": now,
        "source_metadata": {
            "source_name": SITE,
            "source_type": "documentation" if entry.cited else "evaluation_run",
            "source_organization_name": SITE,
            # The site does not know whether a team made the model that it ran.
            "evaluator_relationship": "other",
            "additional_details": _as_text(about),
        },
        "eval_library": {"name": "programbench", "version": entry.harness_version or "unknown"},
        "model_info": {
            "name": line.model,
            "id": model_id,
            "developer": line.provider or "unknown",
            "additional_details": {"deployment_type": "unknown", "model_availability": weights},
        },
        "evaluation_results": [shared | metric for metric in _metrics(line)],
    }


def _metrics(line: Line) -> list[dict[str, Any]]:
    scores = {
        "resolved": (line.resolved_share, "wilson", "Share of tasks on which every test passes"),
        "almost_resolved": (
            line.almost_resolved_share,
            "wilson",
            "Share of tasks on which at least 95% pass",
        ),
        "mean_pass_rate": (line.mean_pass_rate, "bootstrap", "Share of tests passed, averaged over tasks"),
    }
    metrics = []
    for figure, (score, method, description) in scores.items():
        if score is None:
            continue
        uncertainty: dict[str, Any] = {"num_samples": line.tasks}
        if (low := getattr(line, f"{figure}_low")) is not None:
            ends = {"lower": low, "upper": getattr(line, f"{figure}_high")}
            uncertainty["confidence_interval"] = ends | {"confidence_level": CONFIDENCE, "method": method}
        config = {
            "metric_id": f"programbench.{figure}",
            "metric_name": figure.replace("_", " ").capitalize(),
            "evaluation_description": description,
            "metric_kind": "pass_rate",
            "metric_unit": "proportion",
            "lower_is_better": False,
            "score_type": "continuous",
            "min_score": 0,
            "max_score": 1,
        }
        metrics.append(
            {"metric_config": config, "score_details": {"score": score, "uncertainty": uncertainty}}
        )
    return metrics


def _as_text(details: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in details.items() if value not in (None, "")}
