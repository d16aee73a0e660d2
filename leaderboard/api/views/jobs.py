"""Shows and controls jobs, and serves what they found: claim comparisons and calibrations."""

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from evaluation.jobs.metrics import live_slots, sandbox_problem
from evaluation.jobs.models import Worker
from leaderboard.api.serializers import jobs as serializers
from leaderboard.api.serializers.hosted import CancelSerializer
from leaderboard.api.views.base import Endpoint, find_suite
from leaderboard.boards.claims import compare
from leaderboard.checks import actions
from leaderboard.checks.calibration import calibration_of
from leaderboard.checks.hosted import ending
from leaderboard.checks.progress import entry_progress
from leaderboard.entries.access import may_see_tests
from leaderboard.text import storable


@extend_schema(tags=["jobs"])
@method_decorator(never_cache, name="dispatch")
class _JobEndpoint(Endpoint):
    pass


class EntryJobs(_JobEndpoint):
    @extend_schema(summary="An entry's jobs", responses=serializers.JobProgressSerializer)
    def get(self, request: Request, slug: str) -> Response:
        entry = self.caller.entry(slug)
        progress = entry_progress(entry, places=self.caller.is_insider(entry))
        return Response(serializers.JobProgressSerializer(progress).data)


class CancelJobs(_JobEndpoint):
    @extend_schema(
        summary="Cancel an entry's jobs",
        request=CancelSerializer,
        responses=serializers.JobCountSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        """A hosted run's agents stop within seconds, and their steps and workspaces are kept."""
        given = self.body(CancelSerializer)
        return Response({"jobs": ending.cancel(self.caller, slug, **given)})


class ResumeJobs(_JobEndpoint):
    @extend_schema(
        summary="Queue cancelled and failed jobs again, and deferred replays",
        request=serializers.JobChoiceSerializer,
        responses=serializers.JobCountSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        given = self.body(serializers.JobChoiceSerializer)
        return Response({"jobs": actions.resume(self.caller, slug, **given)})


class RerunJobs(_JobEndpoint):
    @extend_schema(
        summary="Test an entry's solutions again (staff)",
        request=serializers.RerunSerializer,
        responses=serializers.JobCountSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        self.caller.entry(slug)  # a private entry gets 404, not 403
        self.caller.require_staff()
        return Response({"jobs": actions.rerun(self.caller, slug, **self.body(serializers.RerunSerializer))})


class ClaimComparison(_JobEndpoint):
    @extend_schema(
        summary="A claim beside the server's result", responses=serializers.ClaimComparisonSerializer
    )
    def get(self, request: Request, slug: str, task: str) -> Response:
        attempts = self.caller.entry(slug).attempts.select_related("task__suite")
        if found := compare(get_object_or_404(attempts, task__slug=storable(task)), self.caller.user):
            return Response(serializers.ClaimComparisonSerializer(found).data)
        raise Http404("The server has no result for this task.")


class CalibrationDetail(_JobEndpoint):
    @extend_schema(
        summary="What the original program, and a program that does nothing, score on a task",
        responses=serializers.CalibrationSerializer,
    )
    def get(self, request: Request, suite: str, task: str) -> Response:
        found = calibration_of(get_object_or_404(find_suite(suite).tasks, slug=storable(task)))
        if found is None:
            raise Http404("This task has not been calibrated.")
        visible = may_see_tests(found.task.suite, self.caller.user)
        hidden = {} if visible else {"failing": None, "flipping": None}
        return Response(serializers.CalibrationSerializer(found).data | hidden)


class Queue(_JobEndpoint):
    @extend_schema(summary="Whether the sandbox can take jobs", responses=serializers.QueueSerializer)
    def get(self, request: Request) -> Response:
        intake = Worker.of_every_role.alive().filter(role=Worker.Role.INTAKE).exists()
        return Response({"slots": live_slots(), "problem": sandbox_problem(), "intake": intake})
