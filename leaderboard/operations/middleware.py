import logging
import time
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from prometheus_client import Histogram

logger = logging.getLogger(__name__)

REQUEST_SECONDS = Histogram(
    "cleanroom_request_seconds", "Time until a response begins.", ["route", "status"], registry=None
)

Responder = Callable[[HttpRequest], HttpResponseBase]


def observe_requests(respond: Responder) -> Responder:
    """Times each request, and logs it in production. Only by its route: a path can hold a reset token."""

    def observed(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = respond(request)
        seconds = time.perf_counter() - started
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        REQUEST_SECONDS.labels(route, f"{response.status_code // 100}xx").observe(seconds)
        if settings.CLEANROOM_PRODUCTION:
            about = {"method": request.method, "route": route, "status": response.status_code}
            logger.info("request", extra=about | {"seconds": round(seconds, 4)})
        return response

    return observed
