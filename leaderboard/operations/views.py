from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard.entries.models import Suite


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """Whether pages can be served, which takes the database and nothing else."""
    try:
        Suite.objects.exists()
    except DatabaseError:
        return HttpResponse("The database does not answer.\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")
