"""Builds citations, and the badge for a README."""

import re
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from leaderboard.boards.lines import Line, lines_of, system_lines
from leaderboard.boards.models import Snapshot
from leaderboard.boards.standings import Standing
from leaderboard.boards.systems import system_of
from leaderboard.entries.models import Entry
from leaderboard.pages.templatetags.ui import absolute_url
from leaderboard.scoring.display import percent, tally
from leaderboard.scoring.trust import Trust

_PENDING = "no result yet"
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_"}
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def latex_text(text: str) -> str:
    return text.translate(_LATEX)


def summary_of(line: Line) -> str:
    """Summarise a line's figures, for a link preview or a feed."""
    if line.resolved is None or line.almost_resolved is None:
        return f"{_PENDING.capitalize()}."
    mean = "" if line.mean_pass_rate is None else f" Mean pass rate: {percent(line.mean_pass_rate)}."
    resolved, almost, runs = tally(line.resolved), tally(line.almost_resolved), getattr(line, "runs", 1)
    counts = f"{resolved} of {line.tasks} tasks resolved, and {almost} almost resolved."
    return f"{f'Mean of {runs} runs: ' if runs > 1 else ''}{counts}{mean} Trust: {line.trust}."


def run_summary(standing: Standing) -> str:
    """Summarise an entry, and say so if it is one run of several."""
    own, system = summary_of(lines_of([standing], rank_ranges=False)[0]), system_of(standing)
    if len(system.rows) == 1:
        return own
    return f"{summary_of(system_lines([system], ranked=False)[0])} Run {standing.entry.run} alone: {own}"


def badge_markdown(request: HttpRequest, entry: Entry) -> str:
    image = absolute_url(request, reverse("entry-badge", args=[entry.slug]))
    return f"[![{entry.suite}]({image})]({absolute_url(request, entry.get_absolute_url())})"


def entry_citation(request: HttpRequest, entry: Entry, standing: Standing) -> str:
    line, runs = lines_of([standing], rank_ranges=False)[0], system_of(standing)
    system = f"{line.model} with {line.agent}" if line.agent else line.model
    note = f"{line.resolved} of {line.tasks} tasks resolved; trust level: {line.trust}"
    note = _PENDING if line.pending else note
    if len(runs.rows) > 1 and not runs.is_pending:
        mean = f"{tally(runs.resolved)} of {line.tasks} tasks resolved in the mean of {len(runs.rows)} runs"
        note = f"{mean}; run {line.run} alone: {note}"
    year = (entry.published_at or entry.created_at).year
    url = absolute_url(request, entry.get_absolute_url())
    return _bibtex(entry.slug, f"{system} on {entry.suite}", line.team, year, url, note)


def snapshot_citation(request: HttpRequest, snapshot: Snapshot) -> str:
    title = f"The {snapshot.suite} board on {snapshot.taken_at:%Y-%m-%d}"
    url = absolute_url(request, snapshot.get_absolute_url())
    return _bibtex(snapshot.slug, title, "", snapshot.taken_at.year, url, snapshot.note)


def _bibtex(slug: str, title: str, author: str, year: int, url: str, note: str) -> str:
    fields = {
        "title": f"{{{title.translate(_LATEX)}}}",
        "author": f"{{{(author or 'Cleanroom Leaderboard').translate(_LATEX)}}}",
        "year": year,
        "howpublished": "Cleanroom Leaderboard",
        "url": url,
        "note": note.translate(_LATEX),
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@misc{{cleanroom-{re.sub(r'[^A-Za-z0-9]+', '-', slug)},\n{lines}}}"


def badge_context(entry: Entry, standing: Standing) -> dict[str, Any]:
    label = f"{entry.suite} example" if entry.is_example else str(entry.suite)
    system = system_of(standing)
    disputed = any(run.entry.disputed_tasks for run in system.runs)
    mean = f" (mean of {len(system.rows)} runs)" if len(system.rows) > 1 else ""
    text = f"{percent(system.resolved / system.task_count)} resolved{mean} · {system.trust}"
    text = _PENDING if system.is_pending else text + (", disputed" if disputed else "")
    # Each text is fitted to its box, so an average letter's width is near enough.
    left, right = round(len(label) * 6.6), round(len(text) * 6.2)
    checked = system.trust.level >= Trust.REPRODUCED.level and not disputed
    return {
        "label": label,
        "text": text,
        "label_width": left,
        "text_width": right,
        "divide": left + 14,
        "width": left + right + 28,
        "colour": "#08664e" if checked else "#0f5a92",
    }
