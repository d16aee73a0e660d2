from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard.entries.models import Suite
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
