"""Decides, from a task's claim and the server's result, what is ranked, trusted and disputed.

The server's result replaces the claim whole. Tests that the reference does not pass are left out of it,
above and below the line, so no claim can move a checked score.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation.environment import BadSetting
from leaderboard.scoring.cells import Cells, Kind, by_claim, lowest_trust, resolved
from leaderboard.scoring.rule import Counted, both, pass_rate, without
from leaderboard.scoring.trust import Trust

RULE_VERSION = 2
"""Raised whenever stored results would score differently, so that an upgrade rescores them."""


@dataclass(frozen=True)
class DisputeSettings:
    dispute_tolerance: float = 0.05
    """How far a task's claimed pass rate may be from the server's."""

    def is_disputed(self, claimed_rate: float, server_rate: float) -> bool:
        return round(abs(claimed_rate - server_rate), 12) > self.dispute_tolerance


@dataclass(frozen=True)
class TrustSettings:
    most_claimed_share: float = 0.02
    """A result is only `reported` while more of its score than this was not checked under the guard."""

    def __post_init__(self) -> None:
        if self.most_claimed_share > 1:
            raise BadSetting("CLEANROOM_MOST_CLAIMED_SHARE must be a share from 0 to 1, such as 0.02.")


class Evidence(NamedTuple):
    """All that is known of one attempt. Bits are over the task's present index."""

    counted: Counted
    claimed_bits: bytes | None
    claimed_rate: float | None
    server_bits: bytes | None
    server_trust: str
    disqualified: bool
    unguarded: bytes = b""
    """The tests that the server scored from a run without the guard."""
    uncheckable: bytes = b""
    """The tests that the reference did not pass here, which the server's result leaves out."""
    variable_dependent: bytes = b""
    """The tests whose outcome here changes with the terminal variables of the claim's grader."""


class RankedResult(NamedTuple):
    kind: Kind
    trust: Trust
    counted: Counted
    """The tests that it is scored on. `bits` may hold others too."""
    bits: bytes | None = None
    bare_rate: float | None = None


def ranked_result(evidence: Evidence) -> RankedResult:
    """Choose the result that counts on the board."""
    counted, bits, rate, found, trust, disqualified, _, uncheckable, _ = evidence
    if found is not None:
        counted, bits = counted.without(uncheckable), found
    level = Trust.REPORTED if found is None else Trust(trust)
    if disqualified:
        return RankedResult(Kind.DISQUALIFIED, level, counted, b"")
    if bits is not None:
        return RankedResult(Kind.COUNTED, level, counted, bits)
    return RankedResult(Kind.WAITING if rate is None else Kind.BARE_RATE, level, counted, None, rate)


class Basis(StrEnum):
    """How one test's ranked outcome was found."""

    CHECKED = "checked"
    UNGUARDED = "unguarded"
    UNCHECKABLE = "uncheckable"
    """It is left out of the score."""
    CLAIMED = "claimed"
    """The server has no result that is ranked."""


def bases_of(evidence: Evidence) -> dict[Basis, bytes]:
    """Sort the tests that count by how their ranked outcomes were found."""
    every = evidence.counted.bits
    if evidence.server_bits is None:
        return {Basis.CLAIMED: every}
    scored = without(every, evidence.uncheckable)
    return {
        Basis.CHECKED: without(scored, evidence.unguarded),
        Basis.UNGUARDED: both(scored, evidence.unguarded),
        Basis.UNCHECKABLE: without(every, scored),
    }


def is_disputed(evidence: Evidence, settings: DisputeSettings) -> bool:
    """Say whether the server's result is too far from the claim, on the tests where they can be compared."""
    if evidence.server_bits is None:
        return False
    counted = evidence.counted
    scored = counted.without(evidence.uncheckable)
    compared = scored.without(evidence.variable_dependent)
    found = compared.passed(evidence.server_bits)
    if evidence.claimed_bits is not None:
        claimed = compared.passed(evidence.claimed_bits)
        return settings.is_disputed(pass_rate(claimed, scored.total), pass_rate(found, scored.total))
    if evidence.claimed_rate is None:
        return False
    # A bare rate does not say which tests passed, so any of those that are not compared may be among them.
    least, most = (pass_rate(n, counted.total) for n in (found, found + counted.total - compared.total))
    return settings.is_disputed(evidence.claimed_rate, min(max(evidence.claimed_rate, least), most))


class Shares(NamedTuple):
    """How much of each entry's score was found in each way. They add up to 1, or are NaN for a score of 0."""

    checked: NDArray[np.float64]
    unguarded: NDArray[np.float64]
    claimed: NDArray[np.float64]


def score_shares(cells: Cells) -> Shares:
    """Split the sum of the pass rates, along the last axis."""
    tests = np.maximum(cells["total"], 1)
    unguarded = cells["unguarded"] / tests
    claimed = np.where(cells["kind"] == Kind.BARE_RATE, cells["rate"], by_claim(cells) / tests)
    parts = (np.maximum(cells["rate"] - unguarded - claimed, 0), unguarded, claimed)
    with np.errstate(invalid="ignore"):
        return Shares(*(np.round(part.sum(axis=-1) / cells["rate"].sum(axis=-1), 12) for part in parts))


def leans_on_plain_tests(cells: Cells, settings: TrustSettings) -> NDArray[np.bool_]:
    """Say for each entry whether passes without the guard resolve a task, or are too much of its score.

    A careful forger could win those passes.
    """
    leans = np.asarray(cells["unguarded"].any(axis=-1))
    some = cells[leans]  # most entries have no such pass
    resolve = (resolved(some) & (some["unguarded"] > 0)).any(axis=-1)
    leans[leans] = resolve | (score_shares(some).unguarded > settings.most_claimed_share)
    return leans


def settle_trust(cells: Cells, settings: TrustSettings) -> NDArray[np.uint8]:
    """Lower to `reported` each task that leans on passes without the guard, and return each entry's level."""
    levels = np.where(leans_on_plain_tests(cells, settings), Trust.REPORTED.level, lowest_trust(cells))
    # A task is judged like an entry that has no other.
    cells["trust"][leans_on_plain_tests(cells[..., np.newaxis], settings)] = Trust.REPORTED.level
    return levels.astype(np.uint8)
