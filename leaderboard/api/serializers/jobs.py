"""Serializes jobs, claim comparisons and calibrations."""

from rest_framework import serializers

from evaluation.jobs.models import Job
from leaderboard.api.serializers.fields import Serializer, serializer_of
from leaderboard.checks.models import Groups


class JobSerializer(Serializer):
    task = serializers.CharField()
    kind = serializers.CharField(help_text="evaluate, replay or agent.")
    state = serializers.ChoiceField(
        Job.State.values, help_text="`failed` is the server's fault, and is not scored."
    )
    place = serializers.IntegerField(
        allow_null=True, help_text="Its position in the queue; 1 is next. For the team and staff."
    )
    wait_seconds = serializers.IntegerField(allow_null=True, help_text="An estimate. For the team and staff.")
    reason = serializers.CharField(allow_blank=True, help_text="Why it waits, or how it ended.")
    blocked = serializers.BooleanField(help_text="It waits, and no worker can take it at present.")
    verdict = serializers.CharField(allow_blank=True)
    replay_failed = serializers.BooleanField(help_text="It is done, and `reason` says why the replay failed.")
    started_at = serializers.DateTimeField(allow_null=True)
    ended_at = serializers.DateTimeField(allow_null=True)


class JobProgressSerializer(Serializer):
    active = serializers.BooleanField(help_text="Whether anything is still to be checked.")
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Of `jobs`, by state.")
    incoming = serializers.IntegerField(
        help_text="Solutions that are still to be fetched, and have no job yet."
    )
    awaiting_audit = serializers.IntegerField(
        help_text="Trajectories that are still to be audited. Until it is 0, the findings are incomplete."
    )
    jobs = JobSerializer(many=True, help_text="The latest of each task.")


class JobChoiceSerializer(Serializer):
    tasks = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=1000,
        default=list,
        help_text="By default, all.",
    )


class RerunSerializer(JobChoiceSerializer):
    reason = serializers.CharField(max_length=2000, help_text="Shown in the entry's history.")


class JobCountSerializer(Serializer):
    jobs = serializers.IntegerField(help_text="How many were cancelled or queued.")


class MeasuredScoreSerializer(Serializer):
    pass_rate = serializers.FloatField()
    passed = serializers.IntegerField(allow_null=True)
    total = serializers.IntegerField(allow_null=True)


class DifferenceSerializer(Serializer):
    test = serializers.CharField()
    claimed_passed = serializers.BooleanField()
    server_status = serializers.CharField()
    passes_without_guard = serializers.BooleanField(
        help_text="It passed in a plain run, which does not count."
    )
    message = serializers.CharField(allow_blank=True)


class ClaimComparisonSerializer(Serializer):
    claimed = MeasuredScoreSerializer(allow_null=True)
    server = MeasuredScoreSerializer()
    disputed = serializers.BooleanField()
    verdict = serializers.CharField(allow_blank=True)
    lost = serializers.IntegerField(
        allow_null=True, help_text="Claimed as passed, and not passed on the server."
    )
    gained = serializers.IntegerField(allow_null=True, help_text="Passed on the server alone.")
    tests_hidden = serializers.BooleanField(help_text="The suite keeps `differences` private.")
    differences = DifferenceSerializer(many=True)
    build_log = serializers.CharField(allow_blank=True)


class CalibrationSerializer(Serializer):
    ceiling = MeasuredScoreSerializer(help_text="The tests that the original program passed in every repeat.")
    floor = MeasuredScoreSerializer(
        allow_null=True, help_text="The tests that a program which does nothing passed. Null until measured."
    )
    groups = serializer_of(Groups)(allow_null=True, help_text="How many tests are scored in each way.")
    unreliable = serializers.BooleanField(source="task.unreliable", help_text="The ceiling is low.")
    repeats = serializers.IntegerField()
    verdict = serializers.CharField()
    failing = serializers.ListField(
        child=serializers.CharField(), allow_null=True, help_text="Null if private."
    )
    flipping = serializers.ListField(
        child=serializers.CharField(), allow_null=True, help_text="Null if private."
    )
    provenance = serializers.DictField()
    measured_at = serializers.DateTimeField()


class QueueSerializer(Serializer):
    slots = serializers.IntegerField(help_text="How many jobs can run at once.")
    problem = serializers.CharField(allow_blank=True, help_text="Why no job can start.")
    intake = serializers.BooleanField(help_text="Whether a worker that reads uploads is running.")
