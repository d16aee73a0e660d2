"""Shows the submit form, and the page on which a team previews, edits and publishes its entry."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_POST

from evaluation.environment import format_bytes
from leaderboard.boards.standings import standing_of
from leaderboard.checks.jobs import is_being_checked
from leaderboard.entries.access import Caller, caller_of, visible_findings
from leaderboard.entries.models import Entry, Finding, Suite, Upload
from leaderboard.errors import Refused
from leaderboard.formats.run import UploadLimits
from leaderboard.moderation import publishing
from leaderboard.pages.actions import cleaned, reporting
from leaderboard.pages.forms.accounts import TeamForm
from leaderboard.pages.forms.submitting import (
    ConditionsForm,
    DetailsForm,
    FileForm,
    ReadAgainForm,
    SubmitForm,
    SuiteForm,
    WithdrawForm,
)
from leaderboard.submitting import submissions
from leaderboard.submitting.intake import Details
from leaderboard.submitting.size_check import check_declared_length
from leaderboard.submitting.upload_worker import cancel_uploads

_PAGE_AND_FORM = ["GET", "HEAD", "POST"]


# The CSRF check reads the whole form, so it comes after the check of its length.
@csrf_exempt
@never_cache
@require_http_methods(_PAGE_AND_FORM)
def submit(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _receive(request)
    initial = {name: request.GET.get(name) for name in ("suite", "team")}
    return _submit_page(request, SubmitForm(caller_of(request).teams(), initial=initial))


@login_required
def _receive(request: HttpRequest) -> HttpResponse:
    check_declared_length(request)
    return _receive_form(request)


@csrf_protect
def _receive_form(request: HttpRequest) -> HttpResponse:
    form = SubmitForm(caller_of(request).teams(), request.POST, request.FILES)
    if not form.is_valid():
        return _submit_page(request, form, 400)
    given = form.cleaned_data
    details = Details(**{name: given[name] for name in vars(Details()) if name in given})
    sent_at = timezone.now()
    try:
        entry = submissions.submit(given["team"], given["source"], details)
    except Refused as error:
        form.add_error(None, str(error))
        return _submit_page(request, form, error.status)
    return _open(request, entry, sent_at)


def _open(request: HttpRequest, entry: Entry, sent_at: datetime) -> HttpResponse:
    """Go to the entry that an upload gave, and say so if it was there before."""
    if entry.created_at < sent_at:
        offer = (
            " To enter another of its systems, choose it below." if submissions.other_systems(entry) else ""
        )
        messages.info(request, f"Your team has sent this file before, and this is its entry.{offer}")
    return _back_to(entry)


def _submit_page(request: HttpRequest, form: SubmitForm, status: int = 200) -> HttpResponse:
    context = {
        "form": form,
        "has_team": caller_of(request).teams().exists(),
        "team_form": TeamForm(),
        "needs_review": settings.CLEANROOM_REVIEW_ENTRIES,
        "largest": format_bytes(UploadLimits.from_environment().upload_bytes),
    }
    return render(request, "submitting/submit.html", context, status=status)


@never_cache
@require_http_methods(_PAGE_AND_FORM)
@login_required
def manage(request: HttpRequest, slug: str) -> HttpResponse:
    """Show the entry, or save its details. Publishing saves them first, so that no edit is lost."""
    caller = caller_of(request)
    entry = caller.own_entry(slug)
    posted = request.POST if request.method == "POST" else None
    form, conditions = DetailsForm(entry, posted), ConditionsForm(entry, posted)
    if form.is_valid() and conditions.is_valid():
        # The form of a published entry has no conditions.
        restated = conditions.cleaned_data if "stated-tools" in request.POST else {}
        stated = {"stated_conditions": entry.stated_conditions | restated}
        then_publish = "then_publish" in request.POST
        with reporting(request, "" if then_publish else "The details are saved."):
            submissions.edit_details(entry, form.cleaned_data | stated, caller.person)
            if then_publish:
                publishing.publish_with_repeats(entry, caller.person)
        return _back_to(entry)
    context = _manage_context(caller, entry) | {"details_form": form, "conditions_form": conditions}
    return render(request, "submitting/manage.html", context, status=200 if posted is None else 400)


def _manage_context(caller: Caller, entry: Entry) -> dict[str, Any]:
    uploads = list(entry.uploads.all())
    refused = uploads[-1] if uploads and uploads[-1].state == Upload.State.REFUSED else None
    suites = [entry.suite] if entry.suite else Suite.objects.all()
    asks_for_task = refused and not refused.choices
    return {
        "entry": entry,
        "suite": entry.suite,
        "is_being_checked": is_being_checked(entry),
        "standing": standing_of(entry, visible=entry.other_runs()),
        "without_work": entry.attempts.filter(solution="", trajectory="", pointer_due=None).count(),
        "open_findings": visible_findings(caller, entry).filter(state=Finding.State.OPEN).count(),
        "uploads": uploads,
        "refused": refused,
        "suite_form": SuiteForm(initial={"suite": entry.suite and entry.suite.slug}),
        "other_systems": submissions.other_systems(entry),
        "task_choices": [(suite, suite.current_tasks()) for suite in suites] if asks_for_task else [],
        "is_being_read": submissions.is_being_read(uploads),
        "is_editable": entry.is_editable,
        "obstacle": publishing.obstacle(entry),
        "runs_to_publish": 1 + len(publishing.unpublished_repeats(entry)),
        "runs_to_withdraw": 1 + entry.other_runs().filter(visibility__in=Entry.PUT_FORWARD).count(),
        "needs_review": publishing.needs_review(entry),
        "events": entry.events.reverse(),
        "file_form": FileForm(),
        "withdraw_form": WithdrawForm(),
    }


@csrf_exempt
@require_POST
@login_required
def add_files(request: HttpRequest, slug: str) -> HttpResponse:
    entry = caller_of(request).own_entry(slug)
    check_declared_length(request)
    return _add_files(request, entry)


@csrf_protect
def _add_files(request: HttpRequest, entry: Entry) -> HttpResponse:
    with reporting(request):
        submissions.add_files(entry, cleaned(FileForm(request.POST, request.FILES))["source"])
    return _back_to(entry)


@require_POST
@login_required
def cancel_upload(request: HttpRequest, slug: str) -> HttpResponse:
    entry = caller_of(request).own_entry(slug)
    cancel_uploads(entry)
    return _back_to(entry)


@require_POST
@login_required
def read_again(request: HttpRequest, slug: str) -> HttpResponse:
    entry = caller_of(request).own_entry(slug)
    with reporting(request):
        if "suite" in request.POST:
            submissions.change_suite(entry, cleaned(SuiteForm(request.POST))["suite"])
        else:
            submissions.read_again(entry, **cleaned(ReadAgainForm(request.POST)))
    return _back_to(entry)


@require_POST
@login_required
def discard_refused(request: HttpRequest, slug: str) -> HttpResponse:
    entry = caller_of(request).own_entry(slug)
    with reporting(request, "The refused file is discarded."):
        submissions.discard_refused(entry)
    return _back_to(entry)


@require_POST
@login_required
def enter_other_system(request: HttpRequest, slug: str) -> HttpResponse:
    entry, sent_at = caller_of(request).own_entry(slug), timezone.now()
    with reporting(request):
        system = cleaned(ReadAgainForm(request.POST))["system"]
        return _open(request, submissions.enter_other_system(entry, system), sent_at)
    return _back_to(entry)


@require_POST
@login_required
def publish(request: HttpRequest, slug: str) -> HttpResponse:
    caller = caller_of(request)
    entry = caller.own_entry(slug)
    with reporting(request):
        publishing.publish(entry, caller.person)
    return _back_to(entry)


@require_POST
@login_required
def withdraw(request: HttpRequest, slug: str) -> HttpResponse:
    caller = caller_of(request)
    entry = caller.own_entry(slug)
    with reporting(request, "The entry is private again."):
        reason = cleaned(WithdrawForm(request.POST))["reason"]
        for run in (entry, *(entry.other_runs() if "all_runs" in request.POST else ())):
            publishing.withdraw(run, reason, caller.person)
    return _back_to(entry)


@require_POST
@login_required
def delete(request: HttpRequest, slug: str) -> HttpResponse:
    entry = caller_of(request).own_entry(slug)
    with reporting(request, "The entry and its files are deleted."):
        submissions.delete_entry(entry)
        return redirect("dashboard")
    return _back_to(entry)


def _back_to(entry: Entry) -> HttpResponse:
    return redirect("entry-manage", entry.slug)
