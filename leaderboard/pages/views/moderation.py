"""Shows the moderators' pages, and takes their decisions."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from leaderboard.boards.lines import lines_of
from leaderboard.boards.standings import standing_of
from leaderboard.boards.trust_panel import trust_panel
from leaderboard.catalogue.strikes import StruckTests, not_struck
from leaderboard.entries.access import caller_of
from leaderboard.entries.models import Entry, Strike, Suite
from leaderboard.errors import Refused
from leaderboard.moderation import decisions, queue
from leaderboard.moderation.log import related_decisions
from leaderboard.moderation.models import Decision, Review
from leaderboard.moderation.people import decide_on_name, set_verified, waiting_names
from leaderboard.pages.actions import cleaned, reporting
from leaderboard.pages.forms.moderation import DecisionForm, ReasonForm, StrikeForm
from leaderboard.teams.models import Team
from leaderboard.text import storable

View = Callable[..., HttpResponse]
_SHOWN = 100
_KEPT_REASON = "kept_reason"


def for_staff(view: View) -> View:
    """Let only staff in, and pass the moderator to the view after the request."""

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return view(request, caller_of(request).require_staff(), **kwargs)

    return never_cache(login_required(wrapper))


@require_safe
@for_staff
def queue_page(request: HttpRequest, moderator: User) -> HttpResponse:
    with_findings = Entry.objects.filter(attempts__findings__in=queue.open_findings()).select_related(
        "suite", "team"
    )
    lists = {
        "waiting": queue.waiting_entries(),
        "disputed": queue.disputed_entries(),
        "with_findings": with_findings.annotate(open_findings=Count("attempts__findings")).order_by("pk"),
    }
    context: dict[str, Any] = {name: Paginator(rows, _SHOWN).page(1) for name, rows in lists.items()}
    log = Decision.objects.select_related("entry", "actor")
    context |= {"names": waiting_names(), "decisions": Paginator(log, 20).get_page(request.GET.get("page"))}
    return render(request, "moderation/queue.html", context)


@require_safe
@for_staff
def teams_page(request: HttpRequest, moderator: User) -> HttpResponse:
    teams = Team.objects.annotate(entry_count=Count("entries")).order_by("-pk")
    page = Paginator(teams, _SHOWN).get_page(request.GET.get("page"))
    return render(request, "moderation/teams.html", {"page": page})


@require_safe
@for_staff
def review_page(request: HttpRequest, moderator: User, slug: str) -> HttpResponse:
    entry = caller_of(request).entry(slug)
    review = Review.objects.filter(entry=entry).first() or Review()
    findings = queue.findings().filter(attempt__entry=entry)
    attempts = entry.attempts.select_related("task").order_by("task__slug")
    standing = standing_of(entry, visible=entry.other_runs())
    kept_reason = request.session.pop(f"{_KEPT_REASON}:{entry.slug}", "")
    context = {
        "entry": entry,
        "suite": entry.suite,
        "standing": standing,
        "checks": standing and trust_panel(entry, lines_of([standing], rank_ranges=False)[0], findings),
        "form": DecisionForm(initial={"round": review.round, "reason": kept_reason}),
        "round": review.round,
        "kept_reason": kept_reason,
        "uploads": entry.uploads.all(),
        "can_approve": decisions.can_approve(entry),
        "other_runs": decisions.runs_in_review(entry),
        "disputes": queue.disputes(entry),
        "dispute_is_open": standing and standing.entry.disputed_tasks > review.settled_disputes,
        "findings": Paginator(findings.filter(state="open"), 25).get_page(request.GET.get("page")),
        "dismissed": findings.filter(state="dismissed"),
        "related": related_decisions(entry)[:_SHOWN],
        "disqualified": attempts.exclude(disqualified_for=""),
        "events": entry.events.select_related("actor").reverse(),
    }
    return render(request, "moderation/review.html", context)


@require_POST
@for_staff
def decide_on_entry(
    request: HttpRequest, moderator: User, slug: str, decide: decisions.OnEntry
) -> HttpResponse:
    entry = caller_of(request).entry(slug)
    done = (
        "The entry is published."
        if decide is decisions.approve
        else "The decision is in the entry's history."
    )
    with _deciding(request, entry, done):
        given = cleaned(DecisionForm(request.POST))
        decide(entry, given["reason"], moderator, given["round"])
    return _back_to(entry)


@require_POST
@for_staff
def decide_on_task(
    request: HttpRequest, moderator: User, slug: str, task: str, decide: decisions.OnAttempt
) -> HttpResponse:
    entry = caller_of(request).entry(slug)
    with reporting(request, "The entry is rescored."):
        decide(get_object_or_404(entry.attempts, task__slug=storable(task)), _reason(request), moderator)
    return _back_to(entry)


@require_POST
@for_staff
def dismiss(request: HttpRequest, moderator: User, finding: int) -> HttpResponse:
    found = get_object_or_404(queue.findings(), pk=finding)
    with reporting(request, "The finding is dismissed."):
        decisions.dismiss(found, _reason(request), moderator)
    return _back_to(found.attempt.entry)


@require_POST
@for_staff
def reopen(request: HttpRequest, moderator: User, finding: int) -> HttpResponse:
    found = get_object_or_404(queue.findings(), pk=finding)
    with reporting(request, "The finding is open again."):
        decisions.reopen(found, _reason(request), moderator)
    return _back_to(found.attempt.entry)


@require_POST
@for_staff
def decide_on_team_name(request: HttpRequest, moderator: User, team: str, approve: bool) -> HttpResponse:
    found = caller_of(request).visible_team(team)
    with reporting(request, "The decision is in the log."):
        decide_on_name(found, request.POST.get("name", ""), _reason(request), moderator, approve=approve)
    return redirect("moderation")


@require_POST
@for_staff
def verify_team(request: HttpRequest, moderator: User, team: str, verified: bool) -> HttpResponse:
    found = caller_of(request).visible_team(team)
    with reporting(request, f"{found} is {'verified' if verified else 'no longer verified'}."):
        set_verified(found, verified, _reason(request), moderator)
    return redirect("moderation-teams")


@require_http_methods(["GET", "HEAD", "POST"])
@for_staff
def strikes_page(request: HttpRequest, moderator: User) -> HttpResponse:
    form = StrikeForm(request.POST, request.FILES) if request.method == "POST" else StrikeForm()
    if form.is_valid():
        given = form.cleaned_data
        try:
            if not given["confirmed"]:
                return _confirm_strike(request, given["suite"], given["tests"], given["reason"])
            decisions.strike(given["suite"], given["tests"], given["reason"], moderator)
        except Refused as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, "The tests are struck, and every entry is rescored.")
            return redirect("moderation-strikes")
    strikes = Strike.objects.select_related("suite", "made_by")
    context = {"form": form, "page": Paginator(strikes, 25).get_page(request.GET.get("page"))}
    return render(request, "moderation/strikes.html", context, status=400 if form.errors else 200)


def _confirm_strike(request: HttpRequest, suite: Suite, tests: StruckTests, reason: str) -> HttpResponse:
    matched = decisions.match_strike(suite, tests)
    count = sum(map(len, matched.values()))
    context = {
        "question": f"Strike {count:,} test{pluralize(count)} of {suite}?",
        "consequence": "Every entry is rescored without these tests. Where a team sent only a task's pass "
        "rate, that rate stays as it is. You can undo this.",
        "reason": reason,
        "fields": {"suite": suite.slug, "reason": reason, "confirmed": json.dumps(matched)}.items(),
        "back": request.path,
    }
    return render(request, "teams/confirm.html", context)


@require_POST
@for_staff
def undo_strike(request: HttpRequest, moderator: User, strike: int) -> HttpResponse:
    found = get_object_or_404(Strike, pk=strike)
    with reporting(request):
        decisions.undo_strike(found, _reason(request), moderator)
        if still := found.test_count - sum(map(len, not_struck(found.suite, found.tests).values())):
            messages.warning(request, f"The strike is undone, but another still covers {still} of its tests.")
        else:
            messages.success(request, "The tests count again, and every entry is rescored.")
    return redirect("moderation-strikes")


@contextmanager
def _deciding(request: HttpRequest, entry: Entry, success: str) -> Iterator[None]:
    """Report how a decision went. If it is refused, keep its reason for the review page."""
    with reporting(request, success):
        try:
            yield
        except Refused:
            request.session[f"{_KEPT_REASON}:{entry.slug}"] = storable(request.POST.get("reason", ""))
            raise


def _reason(request: HttpRequest) -> str:
    return str(cleaned(ReasonForm(request.POST))["reason"])


def _back_to(entry: Entry) -> HttpResponse:
    return redirect("review", entry.slug)
