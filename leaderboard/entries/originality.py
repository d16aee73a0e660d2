"""Sums up the checks for copied and memorised solutions, and finds teams that sent the same code."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery

from evaluation.originality.fingerprints import fingerprints, language_of, resemblance, sketch
from evaluation.originality.report import SAME_CODE, Exhibit, Originality
from evaluation.suites.practice.runs import EXAMPLES
from leaderboard.entries.models import Attempt, Entry, Finding, Result

_SAME_CODE_RESEMBLANCE = 0.6
_SAME_CODE = "Apart from names, strings, comments and layout, this is much the same as another team's code."


class OriginalitySummary(NamedTuple):
    """The checks of an entry's present results, as its scorecard keeps them. None means not checked."""

    overlap_checked_tasks: int = 0
    highest_source_overlap: float | None = None
    varied_checked_tasks: int = 0
    varied_input_agreement: float | None = None


def figures_of(originality: Originality) -> dict[str, Any]:
    """Give what a result keeps, and anyone may see."""
    return {
        name: msgspec.to_builtins(getattr(originality, name)) for name in ("overlap", "variants", "detection")
    }


def summaries(attempts: QuerySet[Attempt]) -> dict[int, OriginalitySummary]:
    """Sum up each entry that has a checked result."""
    by_entry = defaultdict(list)
    checked = attempts.filter(result__originality__isnull=False)
    for entry, figures in checked.values_list("entry", "result__originality"):
        by_entry[entry].append(msgspec.convert(figures, Originality))
    return {entry: _summary(found) for entry, found in by_entry.items()}


def _summary(found: list[Originality]) -> OriginalitySummary:
    overlaps = [each.overlap.share for each in found if each.overlap.share is not None]
    varied = [each.variants for each in found if not each.variants.skipped]
    agreement = (
        sum(each.agreed for each in varied) / sum(each.compared for each in varied) if varied else None
    )
    return OriginalitySummary(len(overlaps), max(overlaps, default=None), len(varied), agreement)


def find_same_code(attempt: Attempt, sample: list[int]) -> None:
    """Raise a finding on each upload of this code by any team but the first.

    The first team gets none, or anyone could take the lead from an entry by sending its public solution.
    """
    if not sample or _is_alike(sample, _example_sketches(attempt.task.slug)):
        return
    sketches = (
        Result.objects.filter(attempt__task=attempt.task_id).exclude(sketch=[]).values_list("pk", "sketch")
    )
    alike = Result.objects.filter(pk__in=[pk for pk, other in sketches if _is_alike(sample, [other])])
    # The registry's runs and our own hosted ones are the origin of their code, whenever they were tested.
    # An upload dates from its first result, which may be from before this check existed.
    same_work = Result.objects.filter(
        attempt=OuterRef("attempt"), solution_sha256=OuterRef("solution_sha256")
    )
    results = sorted(
        alike.annotate(first=Subquery(same_work.order_by("pk").values("pk")[:1])).select_related(
            "attempt__entry__team", "attempt__task"
        ),
        key=lambda result: (result.attempt.entry.origin == Entry.Origin.UPLOAD, result.first, result.pk),
    )
    for result in results[1:]:
        first, entry = results[0], result.attempt.entry
        is_present = result.attempt.result_id == result.pk
        if (
            is_present
            and entry.origin == Entry.Origin.UPLOAD
            and entry.team_id != first.attempt.entry.team_id
        ):
            caption = f"About {resemblance(first.sketch, result.sketch):.0%} of their code is shared."
            exhibit = Exhibit(caption, "Sent first", _sender(first), "This entry", _sender(result))
            finding = Finding(rule=SAME_CODE, evidence=_SAME_CODE, exhibits=msgspec.to_builtins([exhibit]))
            result.attempt.add_findings(Finding.Source.SANDBOX, [finding])
            entry.touch()


def _is_alike(sample: list[int], others: Iterable[list[int]]) -> bool:
    return any(resemblance(sample, other) >= _SAME_CODE_RESEMBLANCE for other in others)


@cache
def _example_sketches(task_id: str) -> list[list[int]]:
    """Sketch the examples that ship with the site, which every team is invited to send."""
    paths = [example.sources[task_id] for example in EXAMPLES if task_id in example.sources]
    return [sketch(fingerprints(path.read_text("utf-8"), language_of(path.name)).hashes) for path in paths]


def _sender(result: Result) -> str:
    entry = result.attempt.entry
    lines = (
        f"{entry} ({entry.slug})",
        f"By {entry.team or entry.submitter}",
        f"Tested {result.found_at:%Y-%m-%d %H:%M}",
    )
    return "\n".join([*lines, f"Solution {result.solution_sha256[:12]}"])
