"""Loads each suite's tasks and published figures into the database."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from pathlib import Path

from django.db import transaction
from django.template.defaultfilters import pluralize

from evaluation.protocol.outcome import PROTOCOL_VERSION
from evaluation.suites import catalogue
from leaderboard.catalogue.strikes import refresh_struck
from leaderboard.checks.calibration import calibration_of, queue_calibration
from leaderboard.checks.jobs import rerun, rerun_outdated
from leaderboard.entries.models import Entry, Result, Scorecard, Suite, Task
from leaderboard.entries.rescoring import rescore_suite, scoring_stamp
from leaderboard.scoring.rule import TestIndex
from leaderboard.scoring.trust import Trust

logger = logging.getLogger(__name__)

_SOURCE = "https://programbench.com/extended"
_AS_OF = datetime(2026, 5, 17, tzinfo=UTC)
_TASKS = 200
# id, model, provider, resolved %, almost resolved %, mean cost in USD, mean calls
_FIGURES = [
    ("20260508_mini-v2.2.6_gpt-5-5-xhigh", "GPT-5.5 (xhigh)", "OpenAI", 0.5, 13.5, 8.85, 82),
    ("20260507_mini-v2.2.6_gpt-5-5-high", "GPT-5.5 (high)", "OpenAI", 0.5, 5.0, 3.65, 41),
    ("20260507_mini-v2.2.6_opus-4-7-xhigh", "Claude Opus 4.7 (xhigh)", "Anthropic", 0, 4.5, 10.96, 159),
    ("20260429_mini-v2.2.6_opus-4-7", "Claude Opus 4.7", "Anthropic", 0, 3.0, 3.81, 93),
    ("20260430_mini-v2.2.6_opus-4-6", "Claude Opus 4.6", "Anthropic", 0, 2.5, 11.38, 260),
    ("20260507_mini-v2.2.6_gpt-5-5", "GPT-5.5", "OpenAI", 0, 1.5, 1.21, 19),
    ("20260429_mini-v2.2.6_sonnet-4-6", "Claude Sonnet 4.6", "Anthropic", 0, 1.0, 26.73, 472),
    ("20260429_mini-v2.2.6_gpt-5-4", "GPT-5.4", "OpenAI", 0, 0, 0.33, 16),
    ("20260429_mini-v2.2.6_gemini-3-1-pro", "Gemini 3.1 Pro", "Google", 0, 0, 1.51, 94),
    ("20260429_mini-v2.2.6_gemini-3-flash", "Gemini 3 Flash", "Google", 0, 0, 0.30, 85),
    ("20260429_mini-v2.2.6_haiku-4-5", "Claude Haiku 4.5", "Anthropic", 0, 0, 0.80, 124),
    ("20260429_mini-v2.2.6_gpt-5-4-mini", "GPT-5.4 mini", "OpenAI", 0, 0, 0.04, 18),
    ("20260429_mini-v2.2.6_gpt-5-mini", "GPT-5 mini", "OpenAI", 0, 0, 0.03, 15),
]


def load_suite(source: catalogue.Suite) -> Suite:
    """Make these files the suite's catalogue. A change is logged, rescores, and queues the reruns it needs.

    Hosts that share a database may hold different copies, so only `prepare_site` does this to a known suite.
    """
    stamp = _files_stamp(source)
    suite, _ = Suite.objects.get_or_create(slug=source.slug, defaults={"title": source.title})
    if suite.files_stamp == stamp:
        return suite
    with suite.locked():
        before = _indexes(suite)
        _save_tasks(suite, source)
        suite.title, suite.description = source.title, source.description
        suite.private_tests, suite.files_stamp = source.private_tests, stamp
        suite.save()
        refresh_struck(suite)
        if before and before != (after := _indexes(suite)):
            _log_change(suite, before, after)
            _queue_reruns(suite, [slug for slug in after if before.get(slug) != after[slug]])
        rescore_suite(suite)
    return suite


def loaded_suite(source: catalogue.Suite) -> Suite:
    """Give the suite as the site holds it. Only one that the site has never seen is loaded from the files."""
    return Suite.objects.exclude(files_stamp="").filter(slug=source.slug).first() or load_suite(source)


def upgrade_suites() -> None:
    """Rescore each suite that an earlier release scored, and rerun what an earlier protocol tested."""
    for suite in Suite.objects.filter(protocol__lt=PROTOCOL_VERSION):
        with suite.locked():
            rescore_suite(suite)
            rerun_outdated(suite)
            Suite.objects.filter(pk=suite.pk).update(protocol=PROTOCOL_VERSION)


def apply_scoring_settings() -> None:
    """Rescore each suite whose scorecards come from another rule or other settings."""
    for suite in Suite.objects.exclude(scored_with=scoring_stamp()):
        rescore_suite(suite)


def loaded_indexes(sources: Iterable[catalogue.Suite]) -> Callable[[catalogue.Task], TestIndex]:
    """Give readers each task's tests as the site holds them, whatever this host's files say."""
    tasks: dict[Path, Task] = {}
    for source in sources:
        loaded = {task.slug: task for task in Task.objects.filter(suite__slug=source.slug)}
        tasks |= {listed.folder: loaded[listed.id] for listed in source.tasks.values() if listed.id in loaded}

    def index_of(listed: catalogue.Task) -> TestIndex:
        task = tasks.get(listed.folder)
        return task.test_index() if task else TestIndex(listed.read_tests().active)

    return index_of


def _indexes(suite: Suite) -> dict[str, int]:
    return {task.slug: task.index_id for task in suite.current_tasks()}


def _save_tasks(suite: Suite, source: catalogue.Suite) -> None:
    known = {task.slug: task for task in suite.tasks.all()}
    for listed in source.tasks.values():
        task = known.get(listed.id) or Task(suite=suite, slug=listed.id)
        task.repository, task.commit = listed.repository, listed.commit
        task.language, task.difficulty = listed.language, listed.difficulty
        task.retired = False
        task.set_tests(listed.read_tests())
        task.save()
    suite.tasks.exclude(slug__in=source.tasks).update(retired=True)


def _log_change(suite: Suite, before: dict[str, int], after: dict[str, int]) -> None:
    counts = {
        "added": len(after.keys() - before.keys()),
        "retired": len(before.keys() - after.keys()),
        "with other tests": sum(before.get(slug, index) != index for slug, index in after.items()),
    }
    summary = ", ".join(f"{n} task{pluralize(n)} {what}" for what, n in counts.items() if n) + "."
    suite.catalogue_changes.create(summary=summary)
    logger.info("The catalogue of %s changed: %s", suite.slug, summary)


def _queue_reruns(suite: Suite, slugs: list[str]) -> None:
    """Outdate each result that lacks some of its task's tests, and test that solution again."""
    tasks = [task for task in suite.current_tasks() if task.slug in slugs]
    outdated: dict[int, list[str]] = defaultdict(list)
    for task in tasks:
        results = Result.objects.filter(attempt__task=task, bits__isnull=False)
        indexes = set(results.values_list("index", flat=True))
        results.filter(index__in=list(filter(task.has_tests_beyond, indexes))).update(outdated=True)
        for attempt in task.attempts.filter(result__outdated=True):
            attempt.select_result()
            attempt.save(update_fields=["result", "server_trust"])
            outdated[attempt.entry_id].append(task.slug)
    for entry in suite.entries.filter(pk__in=outdated):
        rerun(entry, None, "The catalogue has new tests.", outdated[entry.pk])
    queue_calibration(suite, [task for task in tasks if calibration_of(task)])


def _files_stamp(source: catalogue.Suite) -> str:
    """Hash the content, since hosts that share a database each have their own copy of the files."""
    digest = hashlib.sha256(repr((source.title, source.description, source.private_tests)).encode())
    for task in source.tasks.values():
        digest.update(task.id.encode())
        for name in ("task.yaml", "tests.json"):
            path = task.folder / name
            digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


@transaction.atomic
def add_cited_entries(suite: Suite) -> None:
    """Add those that are not there, whether as cited entries or as the imports that replaced them."""
    present = set(Entry.objects.filter(slug__in=[row[0] for row in _FIGURES]).values_list("slug", flat=True))
    for slug, model, provider, resolved, almost_resolved, cost, calls in _FIGURES:
        if slug in present:
            continue
        entry = Entry.objects.create(
            slug=slug,
            suite=suite,
            origin=Entry.Origin.CITED,
            state=Entry.State.READY,
            visibility=Entry.Visibility.PUBLISHED,
            published_at=_AS_OF,
            model=model,
            agent="mini-SWE-agent",
            provider=provider,
            open_weights=False,
            source_url=_SOURCE,
            run_date=date.fromisoformat(slug[:8]),
            cited={
                "resolved": round(resolved * _TASKS / 100),
                "almost_resolved": round(almost_resolved * _TASKS / 100),
                "mean_cost_usd": cost,
                "mean_calls": calls,
                "as_of": _AS_OF.date().isoformat(),
            },
        )
        Scorecard.objects.create(entry=entry, trust=Trust.CITED, packed_cells=b"")
        entry.log("Cited", f"First listed with figures from {_SOURCE}, as of {_AS_OF:%Y-%m-%d}.")
