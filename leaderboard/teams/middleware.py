"""Answers a refusal that no view caught."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from leaderboard.teams.errors import BadToken, Refused


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, BadToken):
            headers = {"WWW-Authenticate": "Token"}
            return HttpResponse(f"{error}\n", "text/plain", status=error.status, headers=headers)
        if isinstance(error, Refused):
            return render(request, "teams/refused.html", {"reason": str(error)}, status=error.status)
        return None
