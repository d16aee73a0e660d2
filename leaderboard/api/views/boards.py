"""Serves suites, their boards and their snapshots."""

from django.db.models import Count, Q
from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.api.policies import StaffOrReadOnly
from leaderboard.api.schema import OF_BOARD, OF_ENTRIES, WORDS, sort_by
from leaderboard.api.serializers import boards as serializers
from leaderboard.api.views.base import Endpoint, find_suite
from leaderboard.boards.leader import leader_of
from leaderboard.boards.lines import lead_of, lines_of, system_lines
from leaderboard.boards.selections import BOARD_SORTS, board_in_view, standings_in_view, systems_in_view
from leaderboard.entries.models import Suite
from leaderboard.moderation.log import freeze_board
from leaderboard.text import one_line


class Suites(Endpoint):
    @extend_schema(summary="The suites", responses=serializers.SuiteSerializer(many=True))
    def get(self, request: Request) -> Response:
        suites = Suite.objects.annotate(task_count=Count("tasks", filter=Q(tasks__retired=False)))
        return self.paged(suites.order_by("pk"), serializers.SuiteSerializer)


class SuiteBoard(Endpoint):
    parameters = [*OF_BOARD, *OF_ENTRIES, WORDS, sort_by(*BOARD_SORTS)]

    @extend_schema(
        summary="A suite's board, with 95% intervals",
        responses=serializers.BoardLineSerializer(many=True),
    )
    def get(self, request: Request, suite: str) -> Response:
        """A filter on tasks ranks on those tasks alone. The others hide lines, which keep their ranks."""
        standings = standings_in_view(board_in_view(request, suite), request.GET)
        return self.paged(standings, serializers.BoardLineSerializer, lines_of)


class SuiteLead(Endpoint):
    parameters = OF_BOARD

    @extend_schema(
        summary="The leader among single runs",
        responses=serializers.LeadSerializer,
    )
    def get(self, request: Request, suite: str) -> Response:
        lead = lead_of(board_in_view(request, suite))
        if lead is None:
            raise Http404("No entry on this board can be named as the leader.")
        rivals = [standing.entry.slug for standing in lead.rivals]
        return Response(serializers.LeadSerializer(vars(lead) | {"rivals": rivals}).data)


class SuiteSystems(Endpoint):
    parameters = [*OF_BOARD, *OF_ENTRIES, WORDS, sort_by(*BOARD_SORTS)]

    @extend_schema(
        summary="A suite's board, with each system's repeated runs as one line",
        responses=serializers.SystemLineSerializer(many=True),
    )
    def get(self, request: Request, suite: str) -> Response:
        """These are the rows of the board's page. A system is ranked by the mean of its runs."""
        board = board_in_view(request, suite)
        return self.paged(systems_in_view(board, request.GET), serializers.SystemLineSerializer, system_lines)


class SystemsLead(Endpoint):
    parameters = OF_BOARD

    @extend_schema(
        summary="The leader that the board's page names",
        responses=serializers.LeaderSerializer,
    )
    def get(self, request: Request, suite: str) -> Response:
        """The best system that the server checked, or that comes from the registry or a verified team."""
        leader = leader_of(board_in_view(request, suite))
        if leader is None:
            raise Http404("No entry was checked, or comes from the registry or a verified team.")
        rivals = [system.entry.slug for system in leader.rivals]
        return Response(serializers.LeaderSerializer(vars(leader) | {"rivals": rivals}).data)


class Snapshots(Endpoint):
    permission_classes = [StaffOrReadOnly]

    @extend_schema(summary="A suite's frozen boards", responses=serializers.SnapshotSerializer(many=True))
    def get(self, request: Request, suite: str) -> Response:
        return self.paged(find_suite(suite).snapshots.defer("lines_json"), serializers.SnapshotSerializer)

    @extend_schema(
        summary="Freeze the board",
        request=serializers.FreezeSerializer,
        responses={201: serializers.SnapshotSerializer},
    )
    def post(self, request: Request, suite: str) -> Response:
        note = one_line(self.body(serializers.FreezeSerializer).get("note", ""))
        snapshot = freeze_board(find_suite(suite), note, self.caller.person)
        return Response(serializers.SnapshotSerializer(snapshot).data, status=201)


class SnapshotBoard(Endpoint):
    parameters = ()

    @extend_schema(
        summary="A frozen board",
        operation_id="suites_snapshots_board_list",
        responses=serializers.BoardLineSerializer(many=True),
    )
    def get(self, request: Request, suite: str, snapshot: str) -> Response:
        frozen = get_object_or_404(find_suite(suite).snapshots, slug=snapshot)
        return self.paged(frozen.lines, serializers.BoardLineSerializer)
