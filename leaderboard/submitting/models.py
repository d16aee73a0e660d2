"""An upload that arrives in parts, so that it can go on after a dropped connection."""

import uuid

from django.db import models
from django.utils import timezone

from leaderboard.entries.models import Entry
from leaderboard.teams.models import Team, Usage


class PendingUpload(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    team = models.ForeignKey(Team, models.CASCADE, related_name="pending_uploads")
    name = models.CharField(max_length=255)
    size = models.PositiveBigIntegerField()
    fingerprint = models.CharField(max_length=200, blank=True, help_text="The sender's mark for this file.")
    offset = models.PositiveBigIntegerField(default=0, help_text="How many bytes have arrived.")
    reservation = models.OneToOneField(Usage, models.SET_NULL, null=True, related_name="pending_upload")
    entry = models.ForeignKey(Entry, models.CASCADE, null=True, related_name="+", help_text="Once used.")
    purpose = models.TextField(blank=True, help_text="Recognises the request that used it.")
    touched_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["touched_at"]

    def __str__(self) -> str:
        return self.name


class Part(models.Model):
    upload = models.ForeignKey(PendingUpload, models.CASCADE, related_name="parts")
    offset = models.PositiveBigIntegerField()
    file = models.FileField(max_length=400)

    class Meta:
        ordering = ["offset"]

    def __str__(self) -> str:
        return f"{self.upload} from byte {self.offset}"
