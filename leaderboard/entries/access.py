"""Decides who may see or change an entry. Pages, downloads and the API all ask here."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied
from django.db.models import Case, F, Q, QuerySet, TextField, Value, When
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from leaderboard.entries.models import Attempt, Entry, Finding, SharedLink, Suite
from leaderboard.entries.models.entries import EntryQuerySet
from leaderboard.errors import BadToken
from leaderboard.teams.identity import Identity
from leaderboard.teams.models import Token, digest_of
from leaderboard.text import storable

_OPENED_LINKS = "opened_links"
_MOST_OPENED_LINKS = 50


@dataclass(frozen=True)
class Caller(Identity):
    link_secrets: tuple[str, ...] = ()
    """Of the shared links that this browser has opened. Each request checks that they still exist."""

    def entries(self) -> EntryQuerySet:
        visible = Entry.objects.visible_to(self.user, self.team)
        if not self.link_secrets:
            return visible
        return visible | Entry.objects.filter(pk__in=self._links().filter(other=None).values("entry"))

    def entries_to_compare(self) -> EntryQuerySet:
        """Add what links to comparisons open: their own team's sides, with the repeated runs of each."""
        shared: list[str] = []
        for link in self._links().exclude(other=None).select_related("entry", "other"):
            for side in (link.entry, link.other):
                if side and side.team_id == link.entry.team_id:
                    shared += [side.slug, *side.repeats]
        return self.entries() | Entry.objects.filter(slug__in=shared)

    def entry_to_compare(self, slug: str) -> Entry:
        return self.entries_to_compare().filter(slug=storable(slug)).first() or self.entry(slug)

    def entry_to_share(self, slug: str, beside: Entry) -> Entry:
        """Find the other side of a comparison that the team of `beside` is to share."""
        entry = self.entry(slug)
        if not entry.is_public and entry.team_id != beside.team_id:
            raise PermissionDenied("A team can share only its own entries and public ones.")
        return entry

    def links_to(self, entry: Entry) -> QuerySet[SharedLink]:
        """List the links that open one of the caller's entries. A read-only token could pass them on."""
        self.require_full_access()
        links = SharedLink.objects.filter(Q(entry=entry) | Q(other=entry), entry__team=entry.team_id)
        return links.select_related("entry__suite", "other") if self.owns(entry) else links.none()

    def _links(self) -> QuerySet[SharedLink]:
        return SharedLink.objects.filter(secret__in=self.link_secrets)

    def own_entries(self) -> EntryQuerySet:
        return Entry.objects.owned_by(self.user, self.team)

    def unpublished_entries(self) -> EntryQuerySet:
        """List those that the caller may add to a board. Even a moderator has only their own teams'."""
        own = self.own_entries().filter(state=Entry.State.READY)
        return own.exclude(visibility=Entry.Visibility.PUBLISHED)

    def owns(self, entry: Entry) -> bool:
        return self.is_known and self.own_entries().filter(pk=entry.pk).exists()

    def entry(self, slug: str) -> Entry:
        """Find an entry that the caller may see. Any other gets a 404, as if it did not exist."""
        if entry := self.entries().select_related("suite", "team").filter(slug=storable(slug)).first():
            return entry
        raise Http404("There is no such entry.")

    def own_entry(self, slug: str) -> Entry:
        if not self.owns(entry := self.entry(slug)):
            raise PermissionDenied("Only the entry's team can do this.")
        return entry

    def require_full_access(self) -> None:
        if self.token and self.token.read_only:
            raise PermissionDenied("This token is read-only. Use another one for this.")

    def is_insider(self, entry: Entry) -> bool:
        """Whether the caller is of the entry's team, or staff."""
        return self.is_staff or self.owns(entry)


def caller_of(request: HttpRequest) -> Caller:
    """Say who asks. A token wins over a session, and shared links open pages but not the API."""
    if api_request := getattr(request, "_request", None):
        return token_holder(api_request) or Caller(api_request.user)
    opened = getattr(request, "session", {}).get(_OPENED_LINKS, ())
    return token_holder(request) or Caller(request.user, link_secrets=tuple(opened))


def open_link(request: HttpRequest, secret: str) -> SharedLink | None:
    """Remember a shared link in the session, so that the pages and files below it open too."""
    if link := SharedLink.objects.filter(secret=secret).first():
        earlier = [opened for opened in request.session.get(_OPENED_LINKS, ()) if opened != secret]
        request.session[_OPENED_LINKS] = [*earlier, secret][-_MOST_OPENED_LINKS:]
    return link


def token_holder(request: HttpRequest) -> Caller | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    # Any other scheme is not meant for us: a proxy's password, for one.
    if scheme.lower() not in ("token", "bearer"):
        return None
    if "_token_holder" not in vars(request):
        vars(request)["_token_holder"] = _holder_of(secret.strip())
    holder: Caller = vars(request)["_token_holder"]
    if request.method not in ("GET", "HEAD", "OPTIONS"):
        holder.require_full_access()
    return holder


def _holder_of(secret: str) -> Caller:
    token = Token.objects.select_related("team", "made_by").filter(digest=digest_of(secret)).first()
    if token is None or (token.made_by and not token.made_by.is_active):
        raise BadToken("This token is unknown, or has been revoked.")
    return Caller(token.made_by if token.made_by and not token.team else AnonymousUser(), token)


def may_see_tests(suite: Suite, user: User | AnonymousUser) -> bool:
    return user.is_staff or not suite.private_tests


def find_attempt(request: HttpRequest, slug: str, task: str) -> Attempt:
    entry = caller_of(request).entry(slug)
    attempts = entry.attempts.select_related("task__suite", "result").defer("task__packed_ignored")
    return get_object_or_404(attempts, task__slug=task, task__retired=False)


def may_see_reasoning(caller: Caller, entry: Entry) -> bool:
    return not entry.withhold_reasoning or caller.is_insider(entry)


def may_see_solution(caller: Caller, attempt: Attempt) -> bool:
    """An uploaded solution is as public as its entry. A rebuilt one must not give away what the log masks."""
    is_safe = bool(attempt.solution) or not (attempt.replay or {}).get("may_hold_secrets", True)
    return is_safe or caller.is_insider(attempt.entry)


def visible_findings(caller: Caller, entry: Entry) -> QuerySet[Finding]:
    """List the findings that the caller may see. The public sees one once a moderator has upheld it.

    Show each one's `excerpt`, not its `command`, which may quote any tool's arguments and so the reasoning.
    Show its `explanation`, not its `evidence`, which may name the files of private tests.
    """
    findings = Finding.objects.filter(attempt__entry=entry).select_related("attempt__task")
    findings = findings.defer("attempt__task__packed_ignored")
    findings = findings.annotate(excerpt=F("command") if may_see_reasoning(caller, entry) else Value(""))
    names_no_test = Case(When(source=Finding.Source.AUDIT, then="evidence"), default=Value("", TextField()))
    sees_tests = entry.suite and may_see_tests(entry.suite, caller.user)
    findings = findings.annotate(explanation=F("evidence") if sees_tests else names_no_test)
    return findings if caller.is_insider(entry) else findings.filter(state=Finding.State.UPHELD)


def require_tests(request: HttpRequest, suite: Suite | None) -> None:
    if suite is None or not may_see_tests(suite, caller_of(request).user):
        raise PermissionDenied("This suite keeps its tests private.")
