"""Reads bare rates from a CSV with one row for each task, with numbers as spreadsheets write them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from evaluation.suites.catalogue import Task
from evaluation.text import decode_text
from leaderboard.formats.claims import RATE_TOLERANCE, claim_from_rate, shown, usage_figure
from leaderboard.formats.documents import read_head
from leaderboard.formats.run import Unreadable, one_line
from leaderboard.formats.state import MOST_CHOICES, ReadingState
from leaderboard.formats.tree import Member
from leaderboard.scoring.rule import TaskScore

Row = dict[str, str]

_COLUMNS = {
    "task": ("task", "taskid", "taskname", "instanceid", "instance"),
    "pass_rate": ("passrate", "score", "rate", "reward"),
    "passed": ("passed", "npassed", "testspassed"),
    "total": ("total", "ntests", "tests", "totaltests"),
    "attempted": ("attempted",),
    "cost_usd": ("costusd", "cost"),
    "calls": ("calls", "apicalls"),
    "tokens": ("tokens",),
    "input_tokens": ("inputtokens", "ninputtokens", "prompttokens"),
    "output_tokens": ("outputtokens", "noutputtokens", "completiontokens"),
    "entry": ("entry",),
    "model": ("model",),
    "agent": ("agent",),
}
_USAGE = ("cost_usd", "calls", "tokens", "input_tokens", "output_tokens")
_NUMERIC = ("pass_rate", "passed", "total", *_USAGE)
_DELIMITERS = ",;\t|"
_TITLE_LINES = 30
_SUMMARY_ROW = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|mean|average|overall):?")
_BLANKS = frozenset({"", "-", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none"})
_YES = frozenset({"true", "yes", "y", "t", "1", "1.0", "x", "wahr", "vrai", "verdadero", "ja", "oui"})
_NO = frozenset({"false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "nein", "non"})
_DECORATION = re.compile(r"(?i)[\s'\u2019%$]|US\$|USD")
_PLAIN = re.compile(r"[+-]?([0-9]{1,20}\.?[0-9]{0,40}|\.[0-9]{1,40})([eE][+-]?[0-9]{1,2})?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]
    columns: dict[str, int]

    @property
    def rate_is_percent(self) -> bool:
        return "pass_rate" in self.columns and is_percent(self.names[self.columns["pass_rate"]])


@dataclass(frozen=True)
class Numbers:
    decimal_mark: str
    """Blank where the file does not settle it."""

    @classmethod
    def of(cls, cells: Iterable[str], delimiter: str) -> "Numbers":
        """Infer the decimal mark from all the file's numbers, which settles 1,234 and 1.234."""
        marks = {mark for cell in cells if (mark := _certain_mark(_bare(cell)))}
        if not marks and delimiter == ",":
            return cls(".")
        return cls(marks.pop() if len(marks) == 1 else "")

    def parse(self, text: str, *, small: bool = False) -> Decimal:
        """Parse a number. A `small` one cannot reach a thousand, so any mark in it is decimal."""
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
            remedy = (
                "Save the file as UTF-8." if "\ufffd" in text else "Write a number, or leave the cell empty."
            )
            raise Unreadable(f"{shown(text)} is not a number.", remedy)
        return Decimal(plain)


def looks_like_table(head: bytes) -> bool:
    return _find_header(decode_text(head, errors="replace")) is not None


def read_table(member: Member, reading: ReadingState) -> None:
    reading.limits.check("csv_bytes", member.size, "The size of the CSV")
    read_head(member.content)
    text = decode_text(member.content.read_bytes(), errors="replace")
    reading.check_decoding(text, member.path)
    header = _find_header(text)
    if header is None:
        remedy = "Name the columns `task` and `pass_rate`, or `task`, `passed` and `total`."
        raise Unreadable("There is no header row with a task and its result.", remedy)
    _check_header(header)
    _warn_of_other_columns(header, member, reading)
    system = _choose_system(text, header, member, reading)
    cells = (row.get(column, "") for _, row in _rows(text, header) for column in _NUMERIC)
    numbers = Numbers.of(cells, header.delimiter)
    lines: dict[str, int] = {}
    for line, row in _rows(text, header):
        if not _is_task_row(row, reading):
            if not row["task"] and any(row.get(column) for column in _NUMERIC):
                reading.warn(member.path, f"Line {line} has figures but no task, so it is left out.")
            continue
        if _system(row) not in (system, ""):
            continue
        if task := reading.task(row["task"], member.path, f"Line {line}: "):
            with reading.file(member.path):
                try:
                    if lines.setdefault(task.id, line) != line:
                        raise Unreadable(f"{task.id} is also on line {lines[task.id]}.", "Keep one row.")
                    _read_row(row, task, header, numbers, member.path, reading)
                except Unreadable as error:
                    raise Unreadable(f"Line {line}: {error}", error.remedy) from error


def _find_header(text: str) -> _Header | None:
    for line, content in enumerate(islice(io.StringIO(text[: 1 << 18]), _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            try:
                names = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            keys = list(map(_key, names))
            columns = {
                column: keys.index(known[0])
                for column, aliases in _COLUMNS.items()
                if (known := [alias for alias in aliases if alias in keys])
            }
            if "task" in columns and ("pass_rate" in columns or {"passed", "total"} <= columns.keys()):
                return _Header(line, delimiter, names, columns)
    return None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _check_header(header: _Header) -> None:
    keys = list(map(_key, header.names))
    for position in header.columns.values():
        if keys.count(keys[position]) > 1:
            raise Unreadable(f"Two columns are named {header.names[position][:60]!r}.", "Keep one.")


def _warn_of_other_columns(header: _Header, member: Member, reading: ReadingState) -> None:
    read = set(header.columns.values())
    if others := [name.strip() for at, name in enumerate(header.names) if at not in read and name.strip()]:
        cause = f"These columns are not read, so they are left out: {', '.join(map(shown, others[:30]))}."
        reading.warn(member.path, cause, f"Those that are read are {', '.join(_COLUMNS)}.")


def _rows(text: str, header: _Header) -> Iterator[tuple[int, Row]]:
    lines = islice(io.StringIO(text), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line = header.line + reader.line_num
            if not any(cells) or cells == header.names or _is_comment(cells, header):
                continue
            if any(cell.strip() for cell in cells[len(header.names) :]):
                cause = f"Line {line} has {len(cells)} cells, but the header has {len(header.names)}."
                raise Unreadable(cause, "Put quotes around any cell that holds the separator.")
            yield (
                line,
                {c: cell_text(cells[at]) if at < len(cells) else "" for c, at in header.columns.items()},
            )
    except csv.Error as error:
        cause = f"Line {header.line + reader.line_num} is not valid CSV: {error}."
        raise Unreadable(cause, "Look for a quote that is never closed.") from error


def _is_comment(cells: list[str], header: _Header) -> bool:
    """Say whether the row is a comment, or a sentence on a line of its own."""
    if cells[0].startswith("#") and len(cells) != len(header.names):
        return True
    return " " in cells[0].strip() and not any(cells[1:]) and "__" not in cells[0]


def _is_task_row(row: Row, reading: ReadingState) -> bool:
    return bool(row["task"]) and (reading.is_task(row["task"]) or not _SUMMARY_ROW.fullmatch(row["task"]))


def _system(row: Row) -> str:
    return _name(row.get("entry") or " with ".join(filter(None, (row.get("agent"), row.get("model")))))


@lru_cache(maxsize=MOST_CHOICES)
def _name(text: str) -> str:
    """Spell a name as it is shown, so that names that look alike are one."""
    return " ".join(unicodedata.normalize("NFC", one_line(text, 300)).split())


def _choose_system(text: str, header: _Header, member: Member, reading: ReadingState) -> str:
    systems: set[str] = set()
    unnamed = 0
    for line, row in _rows(text, header):
        if _is_task_row(row, reading):
            name = _system(row)
            unnamed = unnamed or (0 if name else line)
            if name and (len(systems) < 100 * MOST_CHOICES or name == reading.request.system):
                systems.add(name)
    if len(systems) > 1 and unnamed:
        raise Unreadable(f"Line {unnamed} does not say whose result it is.", "Fill in its entry or model.")
    return reading.choose(systems, member.path, "entries or models") if systems else ""


def _read_row(
    row: Row, task: Task, header: _Header, numbers: Numbers, file: str, reading: ReadingState
) -> None:
    given = {column: text for column, text in row.items() if not is_blank(text)}
    if "attempted" in given and not parse_answer(given["attempted"]):
        return
    rate, precision = None, 0.0
    if "pass_rate" in given:
        figure = numbers.parse(given["pass_rate"], small=True)
        figure = figure.scaleb(-2) if is_percent(given["pass_rate"]) or header.rate_is_percent else figure
        rate = claim_from_rate(float(figure)).rate
        precision = max(RATE_TOLERANCE, 10.0 ** min(int(figure.as_tuple().exponent), -2))
    if "passed" in given and "total" in given:
        counted = _from_counts(numbers.parse(given["passed"]), numbers.parse(given["total"]))
        if rate is not None and abs(rate - counted.pass_rate) > precision:
            cause = f"The rate {given['pass_rate'][:30]} is not {counted.passed} of {counted.total}."
            raise Unreadable(cause, "Correct one, or leave the rate out.")
        if counted.total != (active := len(reading.index(task))):
            cause = (
                f"{task.id} has {active:,} active tests, not {counted.total:,}. Its rate is taken as given."
            )
            reading.warn(file, cause, "Send per-test results if you have them.", task=task.id)
        rate = counted.pass_rate
    if rate is None:
        reading.warn(
            file, f"{task.id} has no rate, so it is left out.", "Give its rate, or both counts.", task=task.id
        )
        return
    run, manifest = reading.run_of(task), reading.manifest
    run.claim = claim_from_rate(rate)
    for column in given.keys() & _USAGE:
        amount = usage_figure(float(numbers.parse(given[column])))
        if amount is None:
            raise Unreadable(f"`{column}` cannot be {given[column][:30]}.", "Correct it, or leave it empty.")
        setattr(run, column, amount)
    manifest.model = manifest.model or one_line(given.get("model", ""))
    manifest.agent = manifest.agent or one_line(given.get("agent", ""))


def _from_counts(passed: Decimal, total: Decimal) -> TaskScore:
    if not 0 <= passed <= total or not 0 < total < 10**9 or passed != int(passed) or total != int(total):
        raise Unreadable(f"{passed} of {total} tests cannot be right.", "Give whole numbers of tests.")
    return TaskScore.of_counts(int(passed), int(total))


def cell_text(cell: str) -> str:
    """Strip a cell of the quoting that keeps a spreadsheet from taking it for a formula."""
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


def _bare(text: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", text[:200])).replace("\u2212", "-")


def is_percent(text: str) -> bool:
    return "%" in unicodedata.normalize("NFKC", text[:200])


def _certain_mark(number: str) -> str:
    """Return the decimal mark, if this number leaves no doubt of it."""
    last = max(".,", key=number.rfind)
    if last not in number or not re.fullmatch(r"[-+0-9.,eE]+", number):
        return ""
    if _GROUPED[last].fullmatch(number):
        return _OTHER_MARK[last] if number.count(last) > 1 else ""
    return last
