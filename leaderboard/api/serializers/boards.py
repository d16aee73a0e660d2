from rest_framework import serializers

from leaderboard.api.serializers.entries import FiguresSerializer


class BoardLineSerializer(FiguresSerializer):
    slug = serializers.CharField(source="entry.slug")
    model = serializers.CharField(source="entry.model")
    agent = serializers.CharField(source="entry.agent")
    provider = serializers.CharField(source="entry.provider")
    team = serializers.CharField(source="entry.team", allow_null=True)
    origin = serializers.CharField(source="entry.origin")
    open_weights = serializers.BooleanField(source="entry.open_weights", allow_null=True)
    run_date = serializers.DateField(source="entry.run_date", allow_null=True)
    disputed_tasks = serializers.IntegerField(source="entry.disputed_tasks")
