"""Entries, as the API shows them and takes them."""

from typing import Any

from django.core.validators import URLValidator
from rest_framework import serializers

from leaderboard.api.serializers.fields import Serializer, SuiteField, optional_text, trust_field
from leaderboard.entries.models import Entry, Event, Upload
from leaderboard.entries.standings import standing_of
from leaderboard.moderation.decisions import REASON_LENGTH
from leaderboard.submitting import submissions


class FiguresSerializer(Serializer):
    """Of a `Standing`. A figure that is not known is null."""

    rank = serializers.IntegerField(allow_null=True, help_text="Equal entries share one. Null if private.")
    trust = trust_field(allow_null=True)
    trust_progress = serializers.CharField(allow_null=True, help_text='Such as "187 of 200 reproduced".')
    resolved = serializers.IntegerField(allow_null=True, help_text="Tasks on which every test passes.")
    almost_resolved = serializers.IntegerField(allow_null=True, help_text="At least 95%, resolved included.")
    mean_pass_rate = serializers.FloatField(
        allow_null=True, help_text="From 0 to 1, over `task_count` tasks."
    )
    attempted = serializers.IntegerField(allow_null=True)
    task_count = serializers.IntegerField(allow_null=True)
    mean_cost_usd = serializers.FloatField(allow_null=True)
    mean_calls = serializers.FloatField(allow_null=True)


class ProblemSerializer(Serializer):
    file = serializers.CharField()
    cause = serializers.CharField()
    remedy = serializers.CharField()


class EntrySummarySerializer(serializers.ModelSerializer[Entry]):
    suite = serializers.CharField(source="suite.slug", allow_null=True)
    team = serializers.CharField(source="team.name", allow_null=True)

    class Meta:
        model = Entry
        fields = ("slug", "suite", "team", "model", "state", "visibility", "origin", "created_at")
        read_only_fields = fields


class EntrySerializer(FiguresSerializer, EntrySummarySerializer):
    problems = ProblemSerializer(many=True, help_text="Why the latest upload was refused.")
    warnings = ProblemSerializer(many=True)
    choices = serializers.ListField(
        child=serializers.CharField(), help_text="The systems in that upload, if it must be told which."
    )
    in_progress = serializers.BooleanField(help_text="An upload is being read, or a task is being checked.")
    disputed_tasks = serializers.IntegerField(allow_null=True)

    class Meta:
        model = Entry
        fields = (
            *EntrySummarySerializer.Meta.fields,
            *FiguresSerializer._declared_fields,
            *submissions.DETAILS[1:],
            *("limits", "cited", "published_at", "disputed_tasks"),
            *("in_progress", "problems", "warnings", "choices"),
        )
        read_only_fields = (
            *submissions.DETAILS,
            "state",
            "visibility",
            "origin",
            "created_at",
            "published_at",
        )

    def to_representation(self, entry: Entry) -> dict[str, Any]:
        # In this order, so that whoever sees that the work is over also sees its result.
        latest = entry.uploads.last()
        unread = latest is not None and latest.state in (Upload.State.WAITING, Upload.State.READING)
        in_progress = unread or submissions.is_being_checked(entry)
        entry = Entry.objects.select_related("suite", "team").filter(pk=entry.pk).first() or entry
        standing = standing_of(entry)
        shown = {name: getattr(standing, name, None) for name in FiguresSerializer._declared_fields}
        shown |= {"in_progress": in_progress, "disputed_tasks": standing and standing.entry.disputed_tasks}
        shown["choices"] = latest.choices if latest and entry.problems else []
        vars(entry).update(shown)
        return super().to_representation(entry)


class DetailsSerializer(serializers.ModelSerializer[Entry]):
    source_url = serializers.CharField(
        max_length=500, allow_blank=True, required=False, validators=[URLValidator(["http", "https"])]
    )

    class Meta:
        model = Entry
        fields = submissions.DETAILS
        extra_kwargs = {name: {"required": False} for name in fields}


class ChoiceSerializer(Serializer):
    system = optional_text("Which of several agents or models in the file is meant.", 1000)
    task = optional_text("The task of a lone file that does not name it.")


class AdditionSerializer(ChoiceSerializer):
    file = serializers.FileField(required=False, help_text="A run in any format that the site reads.")
    upload = serializers.UUIDField(required=False, help_text="In place of `file`: one sent in parts.")

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if ("file" in given) == ("upload" in given):
            raise serializers.ValidationError({"file": "Send a multipart `file`, or else an `upload` id."})
        return given | {"source": given.get("file") or given["upload"]}


class SubmissionSerializer(AdditionSerializer):
    team = optional_text("Its slug. Needed only if you are in several.")
    suite = SuiteField(required=False, allow_blank=True, help_text="By default, whichever has the tasks.")
    model = optional_text()
    agent = optional_text()
    provider = optional_text()


class WithdrawalSerializer(Serializer):
    reason = optional_text("Goes into the entry's log.", REASON_LENGTH)


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = read_only_fields = ("at", "action", "reason")


class EntryFileSerializer(serializers.ModelSerializer[Upload]):
    class Meta:
        model = Upload
        fields = read_only_fields = ("name", "size", "sha256", "state", "format", "received_at")
