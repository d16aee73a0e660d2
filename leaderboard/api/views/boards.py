from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.api.serializers import boards as shapes
from leaderboard.api.views.base import Endpoint, find_suite
from leaderboard.entries.standings import Board, Filters


class SuiteBoard(Endpoint):
    @extend_schema(summary="A suite's board", responses=shapes.BoardLineSerializer(many=True))
    def get(self, request: Request, suite: str) -> Response:
        asked = request.query_params.getlist
        filters = Filters(asked("language"), asked("difficulty"), trusts=asked("trust"))
        return self.paged(Board(find_suite(suite), filters), shapes.BoardLineSerializer)
