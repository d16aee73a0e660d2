"""Holds a hosted run, its encrypted API key, and the tasks that its agent has yet to finish."""

import base64
from functools import cached_property

import msgspec
import zstandard
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import connection, models, transaction
from django.utils.crypto import salted_hmac
from django.views.decorators.debug import sensitive_variables

from evaluation.agents.clients import CLIENTS
from evaluation.agents.config import AgentConfig
from evaluation.agents.config.prompt import Prompt, prompts_of
from evaluation.agents.interface import Stop, Usage
from evaluation.jobs.models import Job, JobQuerySet
from leaderboard.checks.jobs import AGENT_JOB, jobs_of
from leaderboard.entries.models import Attempt, Entry

CUT_SHORT = (
    Stop.PROVIDER_DOWN,
    Stop.SPENDING_CAP,
    Stop.KEY_REJECTED,
    Stop.WORKER_STOPPED,
    Stop.WORKSPACE_LOST,
)
"""Ends that say nothing about the agent, so the team may run the task again."""
_CHECKPOINT_PATIENCE_MS = 2000


class HostedRun(models.Model):
    """What the server was asked to run for an entry, and what that has cost."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="hosted_run")
    stored_config = models.JSONField()
    budget_usd = models.FloatField()
    price_known = models.BooleanField(help_text="Without a price, the budget cannot be enforced.")
    agent_versions = models.JSONField(default=list, help_text="More than one after an upgrade in mid-run.")
    answering_models = models.JSONField(default=list, help_text="As the provider named them in its replies.")

    def __str__(self) -> str:
        return f"Hosted run of {self.entry}"

    @cached_property
    def config(self) -> AgentConfig:
        return msgspec.convert(self.stored_config, AgentConfig)

    @cached_property
    def prompts(self) -> list[Prompt]:
        return prompts_of(self.config)

    @property
    def has_own_prompts(self) -> bool:
        return any(prompt.is_own for prompt in self.prompts)

    @property
    def is_installed_agent(self) -> bool:
        return self.config.agent in CLIENTS

    @property
    def spent_usd(self) -> float:
        return self.spends.totals()["cost_usd"] or 0.0

    @property
    def known_spend(self) -> float | None:
        return self.spent_usd if self.price_known or self.spent_usd else None

    @property
    def holds_key(self) -> bool:
        return ModelKey.objects.filter(run=self).exists()

    @sensitive_variables()
    def keep_key(self, key: str) -> None:
        self.erase_key()
        ModelKey.objects.create(run=self, encrypted=_cipher().encrypt(key.encode()).decode())

    @sensitive_variables()
    def read_key(self) -> str | None:
        """Return the API key. None once it is erased, or if the site's secret key that it needs is gone."""
        stored = ModelKey.objects.filter(run=self).first()
        try:
            return _cipher().decrypt(stored.encrypted).decode() if stored else None
        except InvalidToken:
            return None

    def erase_key(self) -> None:
        if ModelKey.objects.filter(run=self).delete()[0] and connection.vendor == "sqlite":
            transaction.on_commit(_empty_write_ahead_log, robust=True)

    def agent_jobs(self) -> JobQuerySet:
        return jobs_of(self.entry).filter(kind=AGENT_JOB)

    def cut_short(self) -> JobQuerySet:
        """Return the last job of each task that the server or the provider kept the agent from finishing."""
        counted = self.agent_jobs().exclude(state=Job.State.CANCELLED, verdict="")
        last = counted.values("task").annotate(last=models.Max("pk")).values("last")
        was_cut_short = models.Q(verdict__in=CUT_SHORT) | models.Q(state=Job.State.FAILED)
        return Job.objects.filter(was_cut_short, pk__in=last).order_by("reason", "task")

    def tasks_waiting(self) -> list[str]:
        """Name the tasks whose agents are waiting for the provider."""
        waiting = self.agent_jobs().running().exclude(reason="")
        return list(waiting.order_by("task").values_list("task", flat=True))

    def tasks_at_work(self) -> list[str]:
        at_work = self.open_tasks.filter(packed_trajectory__isnull=False).order_by("pk")
        return list(at_work.values_list("attempt__task__slug", flat=True))


class ModelKey(models.Model):
    """In a row that is never updated, so that the database holds only one version of it."""

    run = models.OneToOneField(HostedRun, models.CASCADE, primary_key=True, related_name="+")
    encrypted = models.TextField()

    def __str__(self) -> str:
        return f"Key of run {self.pk}"


class OpenTask(models.Model):
    """A task on which the agent has yet to finish."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, primary_key=True, related_name="open_task")
    run = models.ForeignKey(HostedRun, models.CASCADE, related_name="open_tasks")
    packed_trajectory = models.BinaryField(null=True, help_text="The steps so far.")
    cancelled_by = models.CharField(max_length=20, blank=True, help_text="Set to make the agent stop.")
    test_work = models.BooleanField(default=True, help_text="Whether to test what the agent leaves.")

    def __str__(self) -> str:
        return str(self.attempt)

    def new_try(self) -> "Spend":
        return self.spends.create(run_id=self.run_id, task=self.attempt.task.slug)

    def publish(self, trajectory: bytes) -> None:
        """Store the steps so far. They go through the database, as the worker may be on another host."""
        OpenTask.objects.filter(pk=self.pk).update(packed_trajectory=zstandard.compress(trajectory))


USAGE = tuple(vars(Usage()))
"""The names of the figures that a try and an attempt both have."""


class SpendQuerySet(models.QuerySet["Spend"]):
    def totals(self) -> dict[str, float | None]:
        sums = self.aggregate(*map(models.Sum, USAGE))
        return {name: sums[f"{name}__sum"] for name in USAGE}


class Spend(models.Model):
    """What one try of a task has cost, whether or not its work is kept. Only its own worker adds to it."""

    run = models.ForeignKey(HostedRun, models.CASCADE, related_name="spends")
    task = models.CharField(max_length=200, help_text="Blank where an earlier release did not record it.")
    open_task = models.ForeignKey(OpenTask, models.SET_NULL, null=True, related_name="spends")
    cost_usd = models.FloatField(null=True)
    in_flight_usd = models.FloatField(default=0, help_text="The part that is an estimate for the last call.")
    calls = models.FloatField(null=True)
    tokens = models.FloatField(null=True)
    input_tokens = models.FloatField(null=True)
    output_tokens = models.FloatField(null=True)
    was_kept = models.BooleanField(default=False, help_text="Its work became the attempt's.")

    objects = SpendQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Try of {self.task}"


def _empty_write_ahead_log() -> None:
    """Empty SQLite's write-ahead log, which would otherwise still hold a deleted key."""
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_PATIENCE_MS}")  # writers wait while this does
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")


def _cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    derived = [salted_hmac("hosted.model-key", "", secret, algorithm="sha256").digest() for secret in secrets]
    return MultiFernet([Fernet(base64.urlsafe_b64encode(material)) for material in derived])
