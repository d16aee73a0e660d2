from typing import Any

from django import forms
from django.core.validators import URLValidator
from django.db.models import QuerySet
from django.http import QueryDict

from leaderboard.entries.models import Entry, Suite
from leaderboard.moderation.decisions import REASON_LENGTH
from leaderboard.pages.forms.editing import EditForm
from leaderboard.scoring.conditions import KINDS, LIMITS, STANDARD_LIMITS, STATED_KINDS
from leaderboard.submitting import submissions
from leaderboard.teams.models import Team
from leaderboard.text import NAME_LENGTH


def _suite_field() -> forms.Field:
    return forms.ModelChoiceField(
        Suite.objects.all(),
        to_field_name="slug",
        required=False,
        empty_label="Detect from the file",
        help_text="The set of tasks that the run is for.",
    )


def _link_field(label: str) -> forms.Field:
    return forms.URLField(
        label=label,
        max_length=500,
        required=False,
        assume_scheme="https",
        validators=[URLValidator(["http", "https"])],
    )


class FileForm(forms.Form):
    """With JavaScript the file goes ahead in parts, and the form carries only its `upload` id."""

    file = forms.FileField(
        required=False,
        help_text="A run folder packed as zip, tar, tar.gz or tar.zst, or one JSON or CSV file.",
    )
    upload = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        given["source"] = given.get("file") or given.get("upload")
        if not given["source"] and "file" not in self.errors:
            self.add_error("file", "Choose a file.")
        return given


class SubmitForm(FileForm):
    team = forms.ModelChoiceField(Team.objects.none(), to_field_name="slug", empty_label=None)
    suite = _suite_field()
    model = forms.CharField(max_length=NAME_LENGTH, required=False)
    agent = forms.CharField(max_length=NAME_LENGTH, required=False)
    provider = forms.CharField(max_length=NAME_LENGTH, required=False, help_text="Who made the model.")
    defer_replays = forms.BooleanField(
        label="Leave the replays for later",
        required=False,
        help_text="If you send your agent's logs, the server replays their commands, which can take hours. "
        "Tick this to have only your solutions tested for now. The replays then start when you ask for them "
        "on the entry's page, or at the latest when it is published.",
    )

    def __init__(self, teams: QuerySet[Team], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field = self.fields["team"]
        assert isinstance(field, forms.ModelChoiceField)
        field.queryset = teams
        if len(teams) == 1:
            field.widget, self.initial["team"] = forms.HiddenInput(), teams[0].slug


class ReadAgainForm(forms.Form):
    system = forms.CharField(max_length=1000, required=False)
    task = forms.CharField(max_length=NAME_LENGTH, required=False)


class SuiteForm(forms.Form):
    suite = _suite_field()


class WithdrawForm(forms.Form):
    reason = forms.CharField(
        max_length=REASON_LENGTH, required=False, help_text="Only your team and the moderators see it."
    )


class DetailsForm(EditForm):
    model = forms.CharField(max_length=NAME_LENGTH)
    agent = forms.CharField(max_length=NAME_LENGTH, required=False)
    provider = forms.CharField(max_length=NAME_LENGTH, required=False)
    submitter = forms.CharField(
        max_length=NAME_LENGTH, required=False, help_text="The person to credit on the entry's page."
    )
    affiliation = forms.CharField(max_length=NAME_LENGTH, required=False)
    run_date = forms.DateField(
        required=False,
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        validators=[submissions.check_run_date],
    )
    release_date = forms.DateField(
        label="Model's release date",
        required=False,
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
    )
    system_type = forms.CharField(
        max_length=NAME_LENGTH, required=False, help_text="Such as single-agent or multi-agent."
    )
    cost_is_estimate = forms.NullBooleanField(
        label="Cost is an estimate", help_text="Are the costs in your files estimated?"
    )
    open_weights = forms.NullBooleanField(help_text="Can anyone download the model?")
    open_scaffold = forms.NullBooleanField(help_text="Is the agent's code public?")
    source_url = _link_field("Link to the run's repository")
    source_commit = forms.CharField(label="Commit in that repository", max_length=NAME_LENGTH, required=False)
    harness_version = forms.CharField(
        max_length=NAME_LENGTH, required=False, help_text="Of ProgramBench or Harbor, whichever you used."
    )
    description_url = _link_field("Paper or write-up")
    description = forms.CharField(max_length=500, required=False, widget=forms.Textarea({"rows": 3}))
    withhold_reasoning = forms.BooleanField(
        label="Withhold the model's reasoning",
        required=False,
        help_text="The public then sees the opening prompt, and each command with its output, but not the "
        "model's reasoning or messages. Your team and the moderators still see everything.",
    )

    def __init__(self, entry: Entry, data: QueryDict | None) -> None:
        super().__init__(data, {name: getattr(entry, name) for name in submissions.DETAILS})
        for name in submissions.fixed_details(entry):
            self.fields[name].disabled = True
            self.fields[name].help_text = "Set by the server, which ran the agent."
        # A whole form from before the entry was published stays whole, so that its changes are refused.
        if entry.is_public and "model" not in self.data:
            self.fields = {name: self.fields[name] for name in ("seen", *submissions.CORRECTABLE)}


class ConditionsForm(EditForm):
    """What a team states of its run's conditions. A limit that its files show cannot be restated."""

    prefix = "stated"

    def __init__(self, entry: Entry, data: QueryDict | None) -> None:
        super().__init__(data, entry.stated_conditions)
        for kind, label in LIMITS.items():
            if not entry.limits.get(kind):
                self.fields[kind] = forms.IntegerField(
                    label=label if kind == "steps" else f"{label}, in seconds",
                    help_text=f"The standard is {STANDARD_LIMITS[kind]:,}.",
                    min_value=1,
                    max_value=submissions.LARGEST_LIMIT,
                    required=False,
                )
        for kind in STATED_KINDS:
            self.fields[kind] = forms.CharField(label=KINDS[kind], max_length=NAME_LENGTH, required=False)
        self.fields["retries"].help_text = "Say if you ran any task again, unless an outage had stopped it."
