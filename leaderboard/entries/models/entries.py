"""Defines entries, their uploads and their history."""

import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.db import models, transaction
from django.http import Http404
from django.urls import reverse
from django.utils import timezone
from django.utils.text import slugify

from leaderboard.entries.models.suites import Suite
from leaderboard.entries.systems import system_id
from leaderboard.scoring.cells import CELL, Cells
from leaderboard.scoring.trust import Trust
from leaderboard.teams import mail
from leaderboard.teams.models import Membership, Team
from leaderboard.text import NAME_LENGTH

TRUST_CHOICES = [(trust.value, trust.value) for trust in Trust]
_PUBLIC = models.Q(visibility="published", state="ready")


def new_slug(name: str) -> str:
    """Make a slug with a random ending, so that a private entry's address cannot be guessed."""
    return f"{slugify(name.replace('.', '-'))[:60].strip('-_') or 'entry'}-{secrets.token_hex(4)}"


class EntryQuerySet(models.QuerySet["Entry"]):
    def public(self) -> Self:
        return self.filter(_PUBLIC)

    def visible_to(self, user: User | AnonymousUser, team: Team | None = None) -> Self:
        """Select the entries that this user, or the holder of this team's token, may see."""
        if user.is_staff:
            return self.all()
        return self.filter(_PUBLIC | _owned(user, team))

    def owned_by(self, user: User | AnonymousUser, team: Team | None = None) -> Self:
        return self.filter(_owned(user, team))


def _owned(user: User | AnonymousUser, team: Team | None) -> models.Q:
    if team is not None:
        return models.Q(team=team)
    if user.is_authenticated:
        return models.Q(team__in=Team.objects.filter(memberships__user=user.pk))
    return models.Q(pk__in=[])


class Entry(models.Model):
    """One run of one system on a suite."""

    class State(models.TextChoices):
        RECEIVED = "received"
        READY = "ready"
        REJECTED = "rejected"

    class Visibility(models.TextChoices):
        PRIVATE = "private"
        IN_REVIEW = "in_review"
        PUBLISHED = "published"
        WITHDRAWN = "withdrawn"
        DECLINED = "declined"

    PUT_FORWARD = (Visibility.IN_REVIEW, Visibility.PUBLISHED)

    class Origin(models.TextChoices):
        UPLOAD = "upload"
        HOSTED = "hosted"
        REGISTRY = "registry"
        CITED = "cited"
        EXAMPLE = "example"

    slug = models.CharField(max_length=NAME_LENGTH, unique=True)
    suite = models.ForeignKey(Suite, models.PROTECT, null=True, related_name="entries")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="entries")
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.UPLOAD)
    state = models.CharField(max_length=10, choices=State, default=State.RECEIVED)
    visibility = models.CharField(max_length=10, choices=Visibility, default=Visibility.PRIVATE)
    fingerprint = models.CharField(max_length=64, blank=True, help_text="Recognises the same input again.")

    model = models.CharField(max_length=NAME_LENGTH, blank=True)
    agent = models.CharField(max_length=NAME_LENGTH, blank=True)
    provider = models.CharField(max_length=NAME_LENGTH, blank=True)
    submitter = models.CharField(max_length=NAME_LENGTH, blank=True)
    affiliation = models.CharField(max_length=NAME_LENGTH, blank=True)
    open_weights = models.BooleanField(null=True)
    open_scaffold = models.BooleanField(null=True)
    source_url = models.URLField(max_length=500, blank=True)
    source_commit = models.CharField(max_length=NAME_LENGTH, blank=True)
    harness_version = models.CharField(max_length=NAME_LENGTH, blank=True)
    run_date = models.DateField(null=True)
    limits = models.JSONField(default=dict, help_text="Any of steps, seconds, command_seconds and cost_usd.")
    conditions = models.JSONField(default=dict, help_text="What its files show: see scoring.conditions.")
    stated_conditions = models.JSONField(default=dict, help_text="What its team adds to those.")
    cost_is_estimate = models.BooleanField(null=True)
    release_date = models.DateField(null=True, help_text="The model's.")
    system_type = models.CharField(max_length=NAME_LENGTH, blank=True, help_text="Such as multi-agent.")
    description = models.CharField(max_length=500, blank=True)
    description_url = models.URLField(max_length=500, blank=True)
    withhold_reasoning = models.BooleanField(
        default=False, help_text="The public sees its trajectories' commands, but not the model's words."
    )
    defer_replays = models.BooleanField(
        default=False, help_text="Its trajectories are replayed only when its team asks, or publishes it."
    )
    repeats = models.JSONField(default=list, help_text="The slugs of all the runs that it was uploaded with.")
    cited = models.JSONField(null=True, help_text="A cited entry's figures, and the date of its source.")

    problems = models.JSONField(default=list, help_text="Why the latest upload was refused.")
    warnings = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    published_at = models.DateTimeField(null=True)

    objects = EntryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "entries"
        constraints = [
            models.UniqueConstraint(
                fields=["team", "fingerprint"],
                condition=~models.Q(fingerprint=""),
                name="one_entry_an_upload",
            )
        ]

    def __str__(self) -> str:
        return self.model or self.slug

    def get_absolute_url(self) -> str:
        return reverse("entry", args=[self.slug])

    @property
    def is_public(self) -> bool:
        return self.visibility == self.Visibility.PUBLISHED and self.state == self.State.READY

    @property
    def is_editable(self) -> bool:
        """While an entry is public or in review, its team cannot change it."""
        return self.visibility not in self.PUT_FORWARD

    @property
    def is_example(self) -> bool:
        return self.origin == self.Origin.EXAMPLE

    @property
    def run_number(self) -> int:
        """Its place among the runs that it was uploaded with, from 1."""
        return int(self.repeats.index(self.slug)) + 1 if self.repeats else 1

    def other_runs(self) -> EntryQuerySet:
        """Select the entries that were uploaded together with this one."""
        return Entry.objects.filter(slug__in=self.repeats).exclude(pk=self.pk).order_by("pk")

    def set_visibility(self, visibility: "Entry.Visibility") -> None:
        """Change the entry's visibility. The caller must check that the change is allowed."""
        if self.is_public and visibility != self.Visibility.PUBLISHED:
            WithdrawnRun.objects.get_or_create(suite=self.suite, system=system_id(self), slug=self.slug)
        self.visibility = visibility
        if visibility == self.Visibility.PUBLISHED and self.published_at is None:
            self.published_at = timezone.now()
        if self.suite is None:
            self.save(update_fields=["visibility", "published_at"])
            return
        with self.suite.locked():
            self.save(update_fields=["visibility", "published_at"])
            self.suite.touch()

    def touch(self) -> None:
        """Outdate the public's cached pages, if they show this entry."""
        if self.suite and Entry.objects.public().filter(pk=self.pk).exists():
            self.suite.touch()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Open a transaction, lock the entry and reload it."""
        with self.suite.locked() if self.suite else transaction.atomic():
            try:
                self.refresh_from_db(from_queryset=Entry.objects.select_for_update(no_key=True))
            except Entry.DoesNotExist:
                raise Http404("There is no such entry.") from None
            yield

    def warn(self, cause: str, remedy: str, file: str = "") -> None:
        if (warning := {"file": file, "cause": cause, "remedy": remedy}) not in self.warnings:
            self.warnings = [warning, *self.warnings]
            self.save(update_fields=["warnings"])

    def tell_team(self, subject: str, template: str, context: dict[str, Any]) -> None:
        if self.team_id is not None:
            mail.send_to_team(self.team_id, subject, template, context | {"entry": self})

    def log(self, action: str, reason: str = "", by: User | None = None, *, private: bool = False) -> "Event":
        event = self.events.create(action=action, reason=reason, actor=by, private=private)
        self.touch()
        return event


class WithdrawnRun(models.Model):
    """A run that has left its system's row on the board. It outlives its entry, so the row can count it."""

    suite = models.ForeignKey(Suite, models.CASCADE, related_name="withdrawn_runs")
    system = models.CharField(max_length=16)
    slug = models.CharField(max_length=NAME_LENGTH)

    def __str__(self) -> str:
        return self.slug


class SharedLink(models.Model):
    """Lets whoever holds its secret read an entry, or only compare it with `other`."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="links")
    other = models.ForeignKey(Entry, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=100, blank=True, help_text="Who it is for.")
    query = models.TextField(blank=True, help_text="Of the page that it opens, with its `?`.")
    secret = models.CharField(max_length=32, unique=True)
    maker = models.ForeignKey(
        Membership, models.CASCADE, null=True, related_name="+", help_text="The link ends when they leave."
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Link to {self.entry}"

    def get_absolute_url(self) -> str:
        return reverse("shared-link", args=[self.secret])

    @property
    def destination(self) -> str:
        if self.other_id and self.entry.suite:
            return reverse("compare", args=[self.entry.suite.slug]) + self.query
        return self.entry.get_absolute_url() + self.query


class Event(models.Model):
    """A line of an entry's history."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="events")
    action = models.TextField(help_text='In words, such as "Published".')
    reason = models.TextField(blank=True)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    private = models.BooleanField(default=False, help_text="Only the team and staff see it.")
    note = models.TextField(blank=True, help_text="A reason that only the team and staff see.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.action


class Scorecard(models.Model):
    """An entry's ranked results, one cell for each task. Derived from its attempts by `rescore`."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="scorecard")
    trust = models.CharField(max_length=10, choices=TRUST_CHOICES)
    disputed_tasks = models.PositiveIntegerField(default=0)
    resent_tasks = models.PositiveIntegerField(default=0, help_text="Replaced after a result was seen.")
    stopped_tasks = models.PositiveIntegerField(default=0, help_text="The team stopped their check.")
    overlap_checked_tasks = models.PositiveIntegerField(default=0)
    highest_source_overlap = models.FloatField(null=True)
    varied_checked_tasks = models.PositiveIntegerField(default=0)
    varied_input_agreement = models.FloatField(null=True)
    due_tasks = models.PositiveIntegerField(default=0, help_text="They have no score, and one is on its way.")
    packed_cells = models.BinaryField()
    packed_tokens = models.BinaryField(default=b"", help_text="Tokens and wall time, by task. May be empty.")
    version = models.UUIDField(default=uuid.uuid4, help_text="Changes whenever the entry is rescored.")

    def __str__(self) -> str:
        return f"Scorecard of {self.entry}"

    @property
    def cells(self) -> Cells:
        return np.frombuffer(self.packed_cells, dtype=CELL)


class Upload(models.Model):
    """Kept as it came, so that no accepted upload depends on the broker to be read."""

    class State(models.TextChoices):
        WAITING = "waiting"
        READING = "reading"
        SCORED = "scored"
        REFUSED = "refused"

    UNREAD = (State.WAITING, State.READING)

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="uploads")
    file = models.FileField(max_length=400)
    name = models.CharField(max_length=255)
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    system = models.TextField(blank=True, help_text="Which of several systems in the file is meant.")
    task = models.TextField(blank=True, help_text="The task of a lone file that does not name it.")

    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    tries = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, help_text="When a worker may next claim it.")
    format = models.TextField(blank=True)
    choices = models.JSONField(default=list, help_text="The systems to choose from, if that is the problem.")
    model = models.TextField(blank=True, help_text="As the file names it.")
    parts_in_use = models.JSONField(default=dict, help_text="By task, what no later upload has replaced.")
    unpacked_size = models.PositiveBigIntegerField(default=0, help_text="Of the files kept from it.")
    received_at = models.DateTimeField(default=timezone.now)
    recount_due = models.DateTimeField(null=True, help_text="When to read its entry's usage again, if ever.")
    recount_tries = models.PositiveSmallIntegerField(default=0)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name
