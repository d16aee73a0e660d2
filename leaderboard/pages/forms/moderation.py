from pathlib import Path
from typing import Any

import msgspec
from django import forms

from leaderboard import files
from leaderboard.entries.models import Suite
from leaderboard.formats.registry import read_struck_tests
from leaderboard.formats.run import Refusal
from leaderboard.moderation.decisions import REASON_LENGTH
from leaderboard.pages.forms.editing import EditForm


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=REASON_LENGTH,
        widget=forms.Textarea({"rows": 2}),
        help_text="Shown in an entry's history, which is public if the entry is.",
    )


class DecisionForm(ReasonForm):
    round = forms.IntegerField(required=False, widget=forms.HiddenInput)


class PolicyForm(EditForm):
    text = forms.CharField(
        max_length=50_000,
        required=False,
        widget=forms.Textarea({"rows": 18}),
        help_text="Markdown. Start a heading with ##. HTML is shown as text.",
    )


class StrikeForm(ReasonForm):
    suite = forms.ModelChoiceField(Suite.objects.all(), to_field_name="slug", empty_label=None)
    tests = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
        help_text="Write one test on each line: the task's id, a space, and the test's full name.",
    )
    file = forms.FileField(
        label="Or a file", required=False, help_text="In the format of the registry's ignored_tests.json."
    )
    confirmed = forms.CharField(required=False, widget=forms.HiddenInput)

    field_order = ["suite", "tests", "file", "reason"]

    def clean_confirmed(self) -> dict[str, list[str]]:
        """Read the tests that the confirmation page sends back."""
        try:
            return msgspec.json.decode(self.cleaned_data["confirmed"] or "{}", type=dict[str, list[str]])
        except msgspec.DecodeError as error:
            raise forms.ValidationError("Name the tests again.") from error

    def clean_file(self) -> dict[str, list[str]]:
        if not (sent := self.cleaned_data["file"]):
            return {}
        with files.scratch_folder() as scratch:
            path = Path(scratch) / "tests.json"
            with path.open("wb") as copy:
                copy.writelines(sent.chunks())
            try:
                return read_struck_tests(path)
            except Refusal as refusal:
                causes = [f"{problem.cause} {problem.remedy}" for problem in refusal.problems]
                raise forms.ValidationError(causes) from refusal

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        tests = dict(given.get("confirmed") or given.get("file", {}))
        for line in filter(str.strip, given.get("tests", "").splitlines()):
            task, *name = line.split(maxsplit=1)
            tests.setdefault(task, []).append("".join(name).strip())
        if not tests and not self.errors:
            self.add_error("tests", "Name at least one test, here or in a file.")
        return given | {"tests": tests}
