from django.conf import settings
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST

from leaderboard.entries.models import Suite
from leaderboard.operations.metrics import exposition
from leaderboard.operations.readiness import check_services


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """Whether pages can be served, which takes the database and nothing else."""
    try:
        Suite.objects.exists()
    except DatabaseError:
        return HttpResponse("The database does not answer.\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")


@require_safe
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    services = check_services()
    return JsonResponse(services, status=200 if all(services.values()) else 503)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    """Counts include private entries' work, so they need the operator's token."""
    token = settings.CLEANROOM_METRICS_TOKEN
    if not token or not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        raise Http404
    return HttpResponse(exposition(), content_type=CONTENT_TYPE_LATEST)
