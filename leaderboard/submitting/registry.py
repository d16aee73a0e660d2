"""Fetches a registry, and imports its entries."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from django.utils import timezone

from evaluation.environment import from_environment
from evaluation.suites import catalogue
from leaderboard import files
from leaderboard.catalogue.strikes import match_tests, strike_tests, undo_strike
from leaderboard.catalogue.suites import loaded_indexes, loaded_suite
from leaderboard.entries.models import Entry, Suite
from leaderboard.entries.results import delete_attempts
from leaderboard.errors import Refused
from leaderboard.formats.pointers import PointerError
from leaderboard.formats.registry import (
    GitError,
    clone,
    entry_folders,
    read_struck_tests,
    struck_tests_file,
    with_work,
)
from leaderboard.formats.run import Problem, Refusal, Run
from leaderboard.formats.upload import read_upload
from leaderboard.submitting import lifecycle
from leaderboard.submitting.pointers import fetch_later
from leaderboard.submitting.save_attempts import USAGE, describe, problem_rows, staged
from leaderboard.text import NAME_LENGTH

_GIT_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_ID = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._+-]{{0,{NAME_LENGTH - 1}}}")


@dataclass(frozen=True)
class RegistrySettings:
    """Each field is set by `CLEANROOM_REGISTRY_<FIELD>`."""

    follow_pointers: bool = False

    @classmethod
    def from_environment(cls) -> Self:
        return from_environment(cls, "REGISTRY_")


@dataclass(frozen=True)
class Imported:
    """What became of one entry, or of the list of struck tests."""

    name: str
    outcome: str
    """`added`, `updated`, `unchanged` or `skipped`."""
    problems: tuple[Problem, ...] = ()
    is_entry: bool = True
    entries: int = 0
    """How many the registry holds."""


def import_registry(
    source: str, into: catalogue.Suite, *, follow_pointers: bool = False
) -> Iterator[Imported]:
    """Import each entry, and skip a broken one. A source that cannot be read at all raises a Refusal.

    With `follow_pointers`, each entry's work is taken from the repository that its `pointer.yaml` names.
    """
    suite, read = loaded_suite(into), partial(read_upload, suites=[into], index_of=loaded_indexes([into]))
    with _checked_out(source) as root:
        folders = entry_folders(root)
        if struck := struck_tests_file(root):
            try:
                yield Imported(struck.name, _follow_strikes(suite, struck), is_entry=False)
            except Refusal as refusal:
                yield Imported(struck.name, "skipped", tuple(refusal.problems), is_entry=False)
        for folder in folders:
            try:
                outcome, problems = _import_folder(suite, folder, read, follow_pointers)
            except Refusal as refusal:
                outcome, problems = "skipped", refusal.problems
            yield Imported(folder.name, outcome, tuple(problems), entries=len(folders))


@contextmanager
def _checked_out(source: str) -> Iterator[Path]:
    folder = Path(source)
    is_bare_repository = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    if folder.is_dir() and not is_bare_repository:
        yield folder
        return
    if not (is_bare_repository or _GIT_URL.match(source)):
        raise Refusal(Problem(source, "This is neither a folder nor a git URL."))
    with files.scratch_folder() as folder:
        try:
            clone(source, folder)
        except GitError as error:
            raise Refusal(Problem(source, f"git could not clone it: {error}")) from error
        yield folder


def _follow_strikes(suite: Suite, path: Path) -> str:
    """Apply the registry's ignored tests as one strike. If staff undo it, it stays undone."""
    tests, _ = match_tests(suite, read_struck_tests(path))
    with suite.locked():
        last = suite.strikes.filter(from_registry=True).first()
        standing = last if last and not last.undone_at else None
        replaced_by_us = last and last.undone_at and not last.undone_by_id
        if tests == (last.tests if last and not replaced_by_us else {}) or not (tests or standing):
            return "unchanged"
        if standing:
            undo_strike(standing, "The registry's list changed.")
        try:
            if tests:
                strike_tests(suite, tests, "Struck by the registry's ignored_tests.json.", from_registry=True)
        except Refused as error:
            raise Refusal(Problem(path.name, str(error))) from error
    return "updated"


def _import_folder(
    suite: Suite, folder: Path, read: Callable[..., Run], follow: bool
) -> tuple[str, list[Problem]]:
    """Import one entry. If its pointer cannot be followed, its figures are imported all the same."""
    slug, problems = folder.name, []
    if not _ID.fullmatch(slug):
        raise Refusal(Problem(slug, "An id may hold only letters, digits and . _ + -", "Rename the folder."))
    imported = Entry.objects.filter(slug=slug, origin=Entry.Origin.REGISTRY)
    with files.scratch_folder() as scratch, files.scratch_folder() as repositories:
        run = read(folder, scratch=scratch)
        fingerprint = _fingerprint(run)
        # The fingerprint covers the pointer's commit, so an entry that was followed once needs no new fetch.
        followed = hashlib.sha256(f"{fingerprint} followed".encode()).hexdigest()
        if imported.filter(fingerprint=followed).exists():
            return "unchanged", []
        if follow and run.manifest.source_url:
            try:
                run = with_work(run, folder, repositories / slug, partial(read, scratch=scratch))
            except (PointerError, Refusal) as error:
                problems = [Problem("pointer.yaml", f"It was not followed. {error}")]
                run.warnings += problems
            else:
                fingerprint = followed
        if imported.filter(fingerprint=fingerprint).exists():
            return "unchanged", problems
        return _store_entry(suite, slug, run, fingerprint), problems


def _store_entry(suite: Suite, slug: str, run: Run, fingerprint: str) -> str:
    with staged(run) as kept, suite.locked():
        entry = Entry.objects.filter(slug=slug).first() or Entry(
            slug=slug, suite=suite, visibility=Entry.Visibility.PUBLISHED, origin=Entry.Origin.REGISTRY
        )
        if entry.origin not in (Entry.Origin.REGISTRY, Entry.Origin.CITED) or entry.suite_id != suite.pk:
            raise Refusal(Problem(slug, "Another entry on this site has this id.", "Rename the folder."))
        known = entry.pk is not None and entry.origin == Entry.Origin.REGISTRY
        change = "It had only overall figures, and now has results for each task." if entry.cited else ""
        describe(entry, run.manifest, overwrite=True)
        entry.model = entry.model or slug
        entry.origin, entry.state, entry.cited = Entry.Origin.REGISTRY, Entry.State.READY, None
        entry.fingerprint, entry.warnings = fingerprint, problem_rows(run.warnings)
        entry.published_at = entry.published_at if known else timezone.now()
        entry.save()
        if known:
            delete_attempts(entry.attempts.exclude(task__slug__in=run.tasks))
            entry.attempts.update(**dict.fromkeys(USAGE), stated_language="")
        lifecycle.score_run(entry, run, kept)
        fetch_later(entry)
        entry.log("Updated from the registry" if known else "Imported from the registry", change)
    return "updated" if known else "added"


def _fingerprint(run: Run) -> str:
    """Hash what was read, so that a fresh clone of the same files is recognised."""
    digest = hashlib.sha256(repr(run.manifest).encode())
    for task_id, task in sorted(run.tasks.items()):
        said = [files.sha256_of(part) if isinstance(part, Path) else part for part in vars(task).values()]
        digest.update(repr((task_id, said)).encode())
    return digest.hexdigest()
