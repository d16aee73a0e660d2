"""Serves an entry's results, files and trajectories."""

from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from django.utils.decorators import method_decorator
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.api.schema import OF_FIGURES, TEST_NAME, WORDS, sort_by
from leaderboard.api.serializers import results as serializers
from leaderboard.api.serializers.fields import serializer_of
from leaderboard.api.serializers.moderation import EntryFindingSerializer
from leaderboard.api.views.base import Download, Endpoint, find_suite
from leaderboard.boards.attempt_files import (
    Contents,
    private,
    read_solution,
    report_of,
    report_response,
    solution_response,
    visible_solution,
    with_records,
)
from leaderboard.boards.breakdowns import FACETS, breakdown
from leaderboard.boards.comparison import Comparison, compare
from leaderboard.boards.history import results_of
from leaderboard.boards.outcomes import Outcome, OutcomeColumns, disagreements
from leaderboard.boards.selections import (
    OUTCOMES,
    RESULTS,
    TASK_ROW_SORTS,
    outcome_matcher,
    pair_in_view,
    standing_in_view,
    task_rows,
)
from leaderboard.boards.standings import Standing, scored
from leaderboard.boards.trajectories.steps import masked_step, masked_summary, select_steps
from leaderboard.boards.trajectories.stored import find_recording
from leaderboard.entries.access import find_attempt, require_tests, visible_findings
from leaderboard.entries.models import Entry
from leaderboard.text import storable

_TAGS = ["Trajectories"]


_COMPARED = [
    OpenApiParameter("a", str, required=True, description="The first entry's slug."),
    OpenApiParameter("b", str, required=True, description="The second entry's slug."),
    *OF_FIGURES,
    OpenApiParameter("tasks", str, description="The same as `task`."),
    OpenApiParameter("finished", bool, description="Only the tasks on which both have a result."),
]


@extend_schema(tags=["results"])
class _ResultEndpoint(Endpoint):
    def by_task(self, entry: Entry) -> Standing:
        if entry.cited is not None:
            raise Http404("A cited entry has no results for single tasks.")
        return standing_in_view(self.request, entry)

    def pair(self, suite: str) -> list[Entry]:
        found, entries = (
            find_suite(suite),
            list(map(self.caller.entry, self.query(serializers.PairSerializer).values())),
        )
        if any(entry.suite != found or entry.cited for entry in entries):
            raise Http404("Both entries must have per-task results on this suite.")
        return entries


class EntryResults(_ResultEndpoint):
    parameters = [
        *OF_FIGURES,
        WORDS,
        OpenApiParameter("result", str, enum=list(RESULTS)),
        sort_by(*TASK_ROW_SORTS),
    ]

    @extend_schema(
        summary="An entry's result on every task",
        responses=serializers.ResultSerializer(many=True),
    )
    def get(self, request: Request, slug: str) -> Response:
        standing = self.by_task(self.caller.entry(slug))
        rows = [serializers.result_row(standing, *row) for row in task_rows(standing, request.query_params)]
        return self.paged(rows, serializers.ResultSerializer)


class Breakdowns(_ResultEndpoint):
    parameters = OF_FIGURES

    @extend_schema(summary="By language and by difficulty", responses=serializers.BreakdownsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        standing = self.by_task(self.caller.entry(slug))
        return Response(
            serializers.BreakdownsSerializer({facet: breakdown(standing, facet) for facet in FACETS}).data
        )


class EntryFindings(_ResultEndpoint):
    @extend_schema(summary="An entry's findings", responses=EntryFindingSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The public sees those that a moderator has upheld."""
        findings = visible_findings(self.caller, self.caller.entry(slug))
        return self.paged(findings.select_related("attempt__entry"), EntryFindingSerializer)


class AttemptDetail(_ResultEndpoint):
    @extend_schema(summary="An entry on one task", responses=serializers.AttemptSerializer)
    def get(self, request: Request, slug: str, task: str) -> Response:
        attempt = find_attempt(request, slug, storable(task))
        standing = scored(attempt.entry)
        cell = standing.cell(standing.results.tasks.index(attempt.task))
        vars(attempt)["listed"] = results_of(attempt)
        vars(attempt)["ranked"] = serializers.result_row(standing, attempt.task, cell)
        vars(attempt)["has_solution"] = bool(visible_solution(request, attempt))
        return Response(serializers.AttemptSerializer(attempt).data)


class AttemptTests(_ResultEndpoint):
    parameters = [OpenApiParameter("outcome", str, enum=list(OUTCOMES)), TEST_NAME]

    @extend_schema(
        summary="Its tests, with their failure messages",
        responses=serializers.OutcomeSerializer(many=True),
    )
    def get(self, request: Request, slug: str, task: str) -> Response:
        attempt = find_attempt(request, slug, storable(task))
        require_tests(request, attempt.task.suite)

        def explained(page: list[Outcome]) -> list[dict[str, object]]:
            pairs = with_records(page, attempt.task, report_of(attempt))
            return [outcome._asdict() | {"record": record} for outcome, record in pairs]

        outcomes = list(filter(outcome_matcher(request.query_params), OutcomeColumns.of(attempt)))
        return self.paged(outcomes, serializers.OutcomeSerializer, explained)


class BuildLog(_ResultEndpoint):
    @extend_schema(summary="Its build log", responses=serializers.BuildLogSerializer)
    def get(self, request: Request, slug: str, task: str) -> Response:
        attempt = find_attempt(request, slug, storable(task))
        if not (attempt.result and attempt.result.report):
            require_tests(request, attempt.task.suite)
        if (report := report_of(attempt)) is None:
            raise Http404("This task has no report.")
        return Response({"log": report.build_log})


class SolutionFiles(_ResultEndpoint):
    @extend_schema(
        summary="Its solution's files",
        parameters=[serializers.FileChoiceSerializer],
        responses=serializer_of(Contents),
    )
    def get(self, request: Request, slug: str, task: str) -> Response:
        archive = visible_solution(request, find_attempt(request, slug, storable(task)))
        if not archive:
            raise Http404("This task has no solution that you may see.")
        contents = read_solution(archive, self.query(serializers.FileChoiceSerializer).get("file"))
        return Response(serializer_of(Contents)(contents).data)


class Solution(Download, _ResultEndpoint):
    @extend_schema(summary="Its solution, as a tar archive", responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, slug: str, task: str) -> HttpResponseBase:
        return solution_response(request, slug, storable(task))


class ReportFile(Download, _ResultEndpoint):
    @extend_schema(summary="Its eval.json", responses=OpenApiTypes.ANY)
    def get(self, request: Request, slug: str, task: str, side: str) -> HttpResponseBase:
        return report_response(request, slug, storable(task), side)


class Compare(_ResultEndpoint):
    parameters = _COMPARED

    @extend_schema(
        summary="Compare two entries",
        responses=serializer_of(Comparison),
    )
    def get(self, request: Request, suite: str) -> Response:
        first, second = pair_in_view(request, *self.pair(suite))
        return Response(serializer_of(Comparison)(compare(first, second)).data)


class CompareTests(_ResultEndpoint):
    parameters = _COMPARED

    @extend_schema(
        summary="The tests that one passes and the other fails",
        responses=serializers.DisagreementSerializer(many=True),
    )
    def get(self, request: Request, suite: str) -> Response:
        first, second = self.pair(suite)
        require_tests(request, first.suite)
        found = disagreements(first, second, pair_in_view(request, first, second)[0].results.tasks)
        differing = [each for each in found if each.only_first_count or each.only_second_count]
        return self.paged(differing, serializers.DisagreementSerializer)


@method_decorator(private, name="dispatch")
class Summary(Endpoint):
    @extend_schema(
        summary="A trajectory's figures and findings", tags=_TAGS, responses=serializers.TrajectorySerializer
    )
    def get(self, request: Request, slug: str, task: str) -> Response:
        summary = masked_summary(find_recording(request, slug, task))
        return Response(serializers.TrajectorySerializer(summary).data)


@method_decorator(private, name="dispatch")
class Steps(Endpoint):
    @extend_schema(
        summary="A trajectory's steps, masked",
        tags=_TAGS,
        parameters=[serializers.StepFilterSerializer],
        responses=serializers.StepSerializer(many=True),
    )
    def get(self, request: Request, slug: str, task: str) -> Response:
        recording = find_recording(request, slug, task)
        wanted = self.query(serializers.StepFilterSerializer)
        steps, findings = select_steps(recording, wanted["q"], wanted.get("show", "")), recording.findings()
        return self.paged(
            steps, serializers.StepSerializer, lambda page: [masked_step(step, findings) for step in page]
        )


class TrajectoryFile(Download):
    @extend_schema(
        summary="A trajectory in its own format, masked",
        tags=_TAGS,
        responses={
            (200, "application/json"): OpenApiTypes.ANY,
            (200, "application/jsonl"): OpenApiTypes.BINARY,
        },
    )
    def get(self, request: Request, slug: str, task: str) -> StreamingHttpResponse:
        return find_recording(request, slug, task).download()
