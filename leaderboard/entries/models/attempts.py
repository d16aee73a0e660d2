"""What an entry holds for one task."""

from django.db import models

from leaderboard.entries.models.entries import TRUST_CHOICES, Entry
from leaderboard.entries.models.suites import IndexVersion, Task
from leaderboard.scoring.rule import TaskScore


class Attempt(models.Model):
    """The claimed result and the server's, side by side, with the files that they came from.

    Bits are stored as they arrived. Striking a test or loading a new catalogue never rewrites them.
    """

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="attempts", db_index=False)
    task = models.ForeignKey(Task, models.PROTECT, related_name="attempts")
    revision = models.PositiveIntegerField(default=0, help_text="Rises when the work to check is replaced.")

    claimed_index = models.ForeignKey(
        IndexVersion, models.PROTECT, null=True, related_name="+", db_index=False
    )
    claimed_bits = models.BinaryField(null=True)
    claimed_rate = models.FloatField(null=True, help_text="A bare rate, where there are no bits.")
    claimed_error = models.TextField(blank=True)
    claimed_report = models.FileField(max_length=400, blank=True)
    official_rate = models.FloatField(null=True, help_text="By the official formula, where that differs.")
    official_difference = models.TextField(blank=True)

    server_index = models.ForeignKey(
        IndexVersion, models.PROTECT, null=True, related_name="+", db_index=False
    )
    server_bits = models.BinaryField(null=True)
    server_trust = models.CharField(max_length=10, choices=TRUST_CHOICES, blank=True)
    server_report = models.FileField(max_length=400, blank=True)
    server_details = models.JSONField(null=True, help_text="Notes, provenance, and a replay's account.")
    verdict = models.CharField(max_length=40, blank=True)

    solution = models.FileField(max_length=400, blank=True)
    solution_sha256 = models.CharField(max_length=64, blank=True)
    pointer_url = models.TextField(blank=True)
    pointer_sha256 = models.TextField(blank=True)
    pointer_error = models.TextField(blank=True)
    pointer_tries = models.PositiveSmallIntegerField(default=0)
    pointer_due = models.DateTimeField(null=True, help_text="When a worker may next try to fetch it.")
    trajectory = models.FileField(max_length=400, blank=True)

    cost_usd = models.FloatField(null=True)
    calls = models.FloatField(null=True)
    tokens = models.FloatField(null=True)
    note = models.TextField(blank=True)
    disqualified_for = models.TextField(blank=True, help_text="The public reason. The task then scores 0.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "task"], name="one_attempt_a_task")]
        indexes = [
            models.Index(
                fields=["pointer_due"],
                condition=models.Q(pointer_due__isnull=False),
                name="pointers_to_fetch",
            )
        ]

    def __str__(self) -> str:
        return f"{self.entry} on {self.task}"

    @property
    def claimed_outcomes(self) -> bytes | None:
        """Over the task's present index."""
        return self._outcomes(self.claimed_bits, self.claimed_index_id)

    @property
    def server_outcomes(self) -> bytes | None:
        return self._outcomes(self.server_bits, self.server_index_id)

    @property
    def ranked_outcomes(self) -> bytes | None:
        """The per-test outcomes behind the ranked result, where it has any."""
        if self.disqualified_for:
            return b""
        claimed = self.claimed_bits is not None or self.claimed_rate is not None
        if server_is_ranked(self.server_bits is not None, claimed, self.task.unreliable):
            return self.server_outcomes
        return self.claimed_outcomes

    @property
    def claimed_score(self) -> TaskScore | None:
        if (bits := self.claimed_outcomes) is not None:
            return self.task.counted.score(bits)
        return None if self.claimed_rate is None else TaskScore(self.claimed_rate)

    @property
    def server_score(self) -> TaskScore | None:
        bits = self.server_outcomes
        return None if bits is None else self.task.counted.score(bits)

    def start_new_revision(self) -> None:
        """The work has changed, so what the server found, or is still finding, no longer applies."""
        self.revision += 1
        self.server_index = self.server_bits = self.server_details = None
        self.server_trust = self.server_report = self.verdict = ""

    def _outcomes(self, bits: bytes | memoryview | None, index_id: int | None) -> bytes | None:
        return None if bits is None or index_id is None else self.task.current_bits(bytes(bits), index_id)


def server_is_ranked(rerun: bool, claimed: bool, unreliable: bool) -> bool:
    """A rerun replaces the claim, except on a task that the reference itself does badly on."""
    return rerun and not (claimed and unreliable)


class Finding(models.Model):
    """A flag for a moderator, from a trajectory's audit or from the sandbox."""

    class Source(models.TextChoices):
        AUDIT = "audit"
        SANDBOX = "sandbox"

    class State(models.TextChoices):
        OPEN = "open"
        DISMISSED = "dismissed"
        UPHELD = "upheld"

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="findings")
    source = models.CharField(max_length=10, choices=Source)
    rule = models.CharField(max_length=60)
    step = models.PositiveIntegerField(null=True)
    command = models.TextField(blank=True)
    evidence = models.TextField(blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN, db_index=True)
    found_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.rule
