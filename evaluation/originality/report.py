"""What the checks of one solution found: figures for everyone, and exhibits for moderators."""

from enum import StrEnum

import msgspec

from evaluation.protocol.outcome import Flag

VERSION = 1
"""Raised whenever a change could alter a finding, so that stored results and variants are not reused."""

COPIED_SOURCE = "copied_source"
MEMORISED_ANSWERS = "memorised_answers"
DETECTS_TESTS = "detects_tests"
SAME_CODE = "same_code"
NOT_EXAMINED = "not_examined"
RULES = {
    COPIED_SOURCE: "Source that matches the original's",
    MEMORISED_ANSWERS: "Answers that seem memorised",
    DETECTS_TESTS: "Behaves differently under test",
    SAME_CODE: "The same code as another team's",
    NOT_EXAMINED: "A check for copying or memorising did not finish",
}


class Skip(StrEnum):
    """Why a check could not be made."""

    NO_SOURCE = "no_source"
    LANGUAGE = "language"
    TERMINAL = "terminal"
    FEW_CALLS = "few_calls"
    FEW_MATCHES = "few_matches"
    NOT_BUILT = "not_built"
    UNFINISHED = "unfinished"


REASONS = {
    Skip.NO_SOURCE: "the original's source is not available here",
    Skip.LANGUAGE: "the original is in a language that cannot be compared",
    Skip.TERMINAL: "the tests run this program in a terminal",
    Skip.FEW_CALLS: "the tests make too few calls that can be repeated and varied",
    Skip.FEW_MATCHES: "the solution gives the original's exact output on too few calls",
    Skip.NOT_BUILT: "there was no program to run",
    Skip.UNFINISHED: "the check could not finish within its limits",
}


class Exhibit(msgspec.Struct, frozen=True):
    """Two texts to show side by side. They hold the original's source or a secret variant."""

    caption: str
    left_title: str
    left: str
    right_title: str
    right: str


class Overlap(msgspec.Struct, frozen=True):
    share: float | None = None
    """How much of the solution's code matches the original's, or of the original's if that is more."""
    skipped: Skip | None = None

    def sentence(self) -> str:
        if self.skipped:
            return f"Source overlap was not checked: {REASONS[self.skipped]}."
        return f"Source overlap with the original is {self.share:.0%}."


class Variants(msgspec.Struct, frozen=True):
    agreed: int = 0
    compared: int = 0
    """One variant of each call on which the solution gives the reference's output."""
    skipped: Skip | None = None

    @property
    def agreement(self) -> float | None:
        return None if self.skipped else self.agreed / self.compared

    def sentence(self) -> str:
        if self.skipped:
            return f"Varied inputs were not checked: {REASONS[self.skipped]}."
        return (
            f"The solution gives the original's output on {self.agreed:,} of {self.compared:,} varied inputs."
        )


class Detection(msgspec.Struct, frozen=True):
    differing: int = 0
    """Calls that the solution gets wrong outside pytest, and answers otherwise under it. It stops at 8."""
    compared: int = 0
    skipped: Skip | None = None

    def sentence(self) -> str:
        if self.skipped:
            return f"Test detection was not checked: {REASONS[self.skipped]}."
        if not self.differing:
            return f"On {self.compared:,} inputs, the solution gave no sign of noticing that a test ran it."
        calls = f"at least {self.differing} of {self.compared:,} inputs"
        return f"On {calls}, the solution answered differently when a test started it."


class Originality(msgspec.Struct, frozen=True):
    overlap: Overlap
    variants: Variants
    detection: Detection
    exhibits: dict[str, list[Exhibit]] = {}
    """By rule. For moderators only."""
    sketch: list[int] = []
    """A sample of the solution's fingerprints, by which two solutions are compared."""

    def sentences(self) -> list[str]:
        return [self.overlap.sentence(), self.variants.sentence(), self.detection.sentence()]

    def unfinished(self) -> list[str]:
        """Describe the checks that broke off. A solution can cause that, to avoid a finding."""
        checks = (self.overlap, self.variants, self.detection)
        return [check.sentence() for check in checks if check.skipped == Skip.UNFINISHED]


class FlagWithExhibits(msgspec.Struct, frozen=True):
    """A finding of one check. The flag's evidence holds only figures, so a team may see it."""

    flag: Flag
    exhibits: list[Exhibit]
