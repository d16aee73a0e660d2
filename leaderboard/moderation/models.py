from django.db import models

from leaderboard.entries.models import Entry


class Review(models.Model):
    """Where an entry stands with the moderators. What they decided, and why, is in the entry's log."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="review")
    round = models.PositiveIntegerField(default=0, help_text="Rises each time the team asks to publish.")
    asked_at = models.DateTimeField(null=True)
    held = models.BooleanField(default=False, help_text="Turned down, so it needs approval on any site.")
    settled_disputes = models.PositiveIntegerField(default=0, help_text="Disputed tasks already looked at.")

    def __str__(self) -> str:
        return f"Review of {self.entry}"

    @classmethod
    def of(cls, entry: Entry) -> "Review":
        return cls.objects.get_or_create(entry=entry)[0]
