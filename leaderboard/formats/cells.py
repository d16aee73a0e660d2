"""Numbers and answers as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from leaderboard.formats.claims import shown
from leaderboard.formats.errors import Unreadable

_BLANKS = frozenset({"", "-", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none"})
_YES = frozenset({"true", "yes", "y", "t", "1", "1.0", "x", "wahr", "vrai", "verdadero", "ja", "oui"})
_NO = frozenset({"false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "nein", "non"})
_DECORATION = re.compile(r"(?i)[\s'\u2019%$]|US\$|USD")
_PLAIN = re.compile(r"[+-]?([0-9]{1,20}\.?[0-9]{0,40}|\.[0-9]{1,40})([eE][+-]?[0-9]{1,2})?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}


def cell_text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    text = cell.strip().strip("\u200b\ufeff")
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return text.removeprefix("'").strip()


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def parse_answer(text: str) -> bool:
    if text.lower() not in _YES | _NO:
        raise Unreadable(f"{shown(text)} is neither true nor false.", "Write true or false.")
    return text.lower() in _YES


@dataclass(frozen=True)
class Numbers:
    decimal_mark: str
    """Blank where the file does not settle it."""

    @classmethod
    def of(cls, cells: Iterable[str], delimiter: str) -> "Numbers":
        """The file's other numbers settle what 1,234 and 1.234 mean."""
        marks = {mark for cell in cells if (mark := _certain_mark(_bare(cell)))}
        if not marks and delimiter == ",":
            return cls(".")
        return cls(marks.pop() if len(marks) == 1 else "")

    def parse(self, text: str, *, small: bool = False) -> Decimal:
        """A `small` number cannot reach a thousand, so any mark in it is the decimal one."""
        bare = _bare(text)
        mark = _certain_mark(bare)
        if not mark and (marks := set(bare) & set(".,")):
            mark = marks.pop() if small else self.decimal_mark
            if not mark and any(pattern.fullmatch(bare) for pattern in _GROUPED.values()):
                cause = f"The mark in {shown(text)} could be a decimal mark, or could group thousands."
                raise Unreadable(cause, "Write it with no grouping, and not with exactly three decimals.")
        whole, point, fraction = bare.partition(mark or ".")
        grouping = _OTHER_MARK[mark or "."]
        if _GROUPED[grouping].fullmatch(whole):
            whole = whole.replace(grouping, "")
        plain = f"{whole}.{fraction}" if point else whole
        if (mark == "," and "." in whole) or not _PLAIN.fullmatch(plain):
            raise Unreadable(f"{shown(text)} is not a number.", "Write a number, or leave the cell empty.")
        return Decimal(plain)


def _bare(text: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", text[:200])).replace("\u2212", "-")


def is_percent(text: str) -> bool:
    return "%" in unicodedata.normalize("NFKC", text[:200])


def _certain_mark(number: str) -> str:
    """The decimal mark, if this number leaves no doubt of it."""
    last = max(".,", key=number.rfind)
    if last not in number or not re.fullmatch(r"[-+0-9.,eE]+", number):
        return ""
    if _GROUPED[last].fullmatch(number):
        return _OTHER_MARK[last] if number.count(last) > 1 else ""
    return last
