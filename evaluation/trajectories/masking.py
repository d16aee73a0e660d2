"""Hides keys and home folders.

A downloaded trajectory can be replayed, so a rule must not match ordinary source code: it needs a
provider's prefix, a telling name beside a value that looks random, or a place that only a secret takes.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

MASK = "[masked]"
_MASKED_USER = "user"
_BLOCK_BYTES = 1 << 20

# The sandbox's account, and names that stand for nobody in documentation and tests.
_IMPERSONAL_USERS = re.compile(
    "agent|users?|username|me|you|name|foo|bar|example|someone|root|ubuntu|runner|node|linuxbrew|nonroot"
    "|shared|public|default",
    re.IGNORECASE,
)

_PREFIXED_KEYS = {
    "sk-": r"[\w-]{16,}",
    "sk_live_": r"\w{16,}",
    "xai-": r"\w{32,}",
    "gsk_": r"\w{32,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "gh": r"[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abprs]-[\w-]{20,}",
    "AIza": r"[\w-]{30,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ASIA": r"[A-Z0-9]{16}\b",
    "eyJ": r"[\w-]{10,2000}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",
}
# Each pattern opens with its literal, which lets the search skip through text that lacks it.
# In JSON inside JSON, a line break before it is still the two characters \n.
_KEY_PATTERNS = [
    re.compile(rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})){rest}", re.ASCII)
    for prefix, rest in _PREFIXED_KEYS.items()
]
_SECRET_WORDS = ("key", "token", "secret", "password", "passwd", "bearer", "basic")
_VALUE_AFTER_WORD = re.compile(
    r"""(?:\\{0,7}["'])?(?: ?[=:] ?| )(?:\\{0,7}["'])?([\w+/=.~-]{8,}+)(?!\()""", re.ASCII
)
_SECRET_NAME = re.compile(
    r"(?:(?:api|access|secret|private|master|subscription)[_-]?key|(?:^|[_-]|access|auth)token|secret"
    r"|password|passwd|authorization|credentials?|^cookie)$",
    re.IGNORECASE,
)
_PROVIDER_VARIABLE = re.compile(r"_(?:API_KEY|AUTH_TOKEN|ACCESS_TOKEN|ACCESS_KEY|SESSION_TOKEN)$")
_NAME_BEFORE = re.compile(r"[\w-]*$", re.ASCII)
_QUOTE = r"""\\{0,7}+["']"""
_BARE = r"""[^\s"'`\\$<>{}()\[\]|&;,=*%-][^\s"'`\\<>{}()\[\]|&;,]{0,200}+(?![(\[{])"""
_QUOTED = rf"""(?<=["'])[^\s"'\\$<{{\[%][^\n"'\\]{{0,200}}+(?={_QUOTE})"""
_VALUE = rf"(?:{_QUOTE})?+({_QUOTED}|{_BARE})"
_LINE_END = rf"(?=(?:{_QUOTE})?[ \t]*+(?:$|\r|\\n))"
# For each word, in any case: what comes before it on its line, and what follows. The group is the secret.
_PLACES: dict[str, list[tuple[re.Pattern[str], re.Pattern[str]]]] = {}
for _words, _before, _after in (
    ("pass", "", rf"PASS(?:WORD|WD|PHRASE)={_VALUE}"),
    ("pass pwd", r"\b(?:DB|MYSQL|REDIS|SMTP|PROXY)_|\bSSH", rf"(?:PASS|PWD)={_VALUE}"),
    ("secret", "", rf"SECRET(?:_KEY)?={_VALUE}"),
    ("token key", r"(?:API|AUTH|ACCESS|GITHUB|GH|HF|NPM)_", rf"(?:TOKEN|KEY)={_VALUE}"),
    ("pass", r"--(?:[a-z]+-)?", rf"pass(?:word|wd|phrase)[ =]{_VALUE}"),
    ("token key secret", r"--(?:api|auth|access|client)-", rf"[a-z]+[ =]{_VALUE}"),
    ("pass", r"[\w/][?&]", rf"password={_VALUE}"),
    ("machine", "", rf"machine \S+\s+(?:login \S+\s+)?password +{_VALUE}"),
    ("pass secret", rf"{_QUOTE}\w*", rf"(?i:password|passwd|secret){_QUOTE}: ?{_QUOTE}({_QUOTED})"),
    ("pass secret", r"(?:^|\\n)[ \t+-]*\w*", rf"(?i:password|passwd|secret): +{_VALUE}{_LINE_END}"),
    ("key token", r"(?i:(?:api|access|auth)[_-]?)", rf"(?i:key|token)(?:{_QUOTE})?: +{_VALUE}(?={_QUOTE}|$)"),
    ("bearer basic token", rf"(?i:authorization)(?:{_QUOTE})?: ?(?:{_QUOTE})?", rf"[A-Za-z]+ ({_BARE})"),
    ("curl", "", rf"curl (?:[^\n|;]{{0,300}}? )?(?:-[a-zA-Z]*u|--user) ?(?:{_QUOTE})?[\w.@+-]*+:({_BARE})"),
    ("sshpass", "", rf"sshpass -p ?{_VALUE}"),
    ("mysql", "", rf"mysql\w* (?:[^\n|;]{{0,300}}? )?-p{_VALUE}"),
    ("://", "", r"""://[\w.%+-]{0,100}+:([^\s/@"'\\{}$<>\[]{1,200}+)@"""),
):
    for _word in _words.split():
        _PLACES.setdefault(_word, []).append(
            (re.compile(rf"(?:{_before})\Z"), re.compile(_after, re.MULTILINE))
        )
# Types, words of help texts and names of variables, which stand where a secret would.
_NO_SECRET = re.compile(
    r"[A-Z_]+|\W*|[A-Z][a-z]+Str(?:ing)?|[a-z_]+\.[a-z_.]+|[a-z]+(?:_[a-z]+)+|(?i:pass(?:word|wd|phrase)?|token|key|str(?:ing)?|text|int"
    r"|bytes|bool(?:ean)?|any|none|null|nil|true|false|value|arg|option|flag|is|to|and|or|for|if|in|with|required)[.:]?"
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:[A-Za-z0-9+/=\s]|\\{1,4}[nr]){60,}+")
_USER = r"([^\W\d_][\w.-]{0,63}(?<!\.))"
# Claude Code names a project's folder after its path.
_HOME_IN_SLUG = re.compile(r"(/projects/-(?:home|Users)-)(\w{1,64})")
_HOMES = [
    re.compile(rf"({root})(?:(?<![\w.~}})-]{root})|(?<=\\[nrt]{root})|(?<=-[IL]{root})|(?<=/c{root})){_USER}")
    for root in ("/home/", "/Users/")
] + [re.compile(rf"(:\\{{1,8}}Users\\{{1,8}}){_USER}"), _HOME_IN_SLUG]

_JSON_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_JSON_PIECE = re.compile(rf'({_JSON_STRING})|"[^\n]*+|[^"]++')


def mask_text(text: str) -> str:
    for pattern in _KEY_PATTERNS:
        text = pattern.sub(lambda key: key[0] if _is_words(key[0]) else MASK, text)
    text = _mask_named_secrets(text)
    text = _PRIVATE_KEY.sub(rf"\1{MASK}", text)
    for pattern in _HOMES:
        text = pattern.sub(lambda m: m[0] if _IMPERSONAL_USERS.fullmatch(m[2]) else m[1] + _MASKED_USER, text)
    return text


def _is_words(value: str) -> bool:
    """Whether it reads as an identifier, such as `sk-folding-cube-child`."""
    return all(part.isalpha() and part.islower() and len(part) < 15 for part in re.split("[_.-]", value))


def _looks_random(value: str) -> bool:
    is_identifier = re.fullmatch(r"(?:[A-Z]?[a-z]{2,14}+[0-9]{0,2}+[_.]?+)++", value)
    is_path = value.startswith(("/", "."))
    return len(value) >= 16 and len(re.findall("[0-9]+", value)) >= 2 and not (is_identifier or is_path)


def _mask_named_secrets(text: str) -> str:
    # Lowering only ASCII keeps every offset.
    lowered = text.encode("ascii", "replace").lower().decode()
    spans = list(_placed_secrets(text, lowered))
    for word in _SECRET_WORDS:
        end = 0
        while (start := lowered.find(word, end)) >= 0:
            end = start + len(word)
            if (value := _VALUE_AFTER_WORD.match(text, end)) is None:
                continue
            name = _NAME_BEFORE.search(text[max(0, start - 30) : end])
            if name and _is_secret(name[0], value[1], quoted=text[value.start(1) - 1] in "\"'="):
                spans.append(value.span(1))
            end = max(end, value.end() - 64)
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
            position = end
    return "".join([*pieces, text[position:]])


def _placed_secrets(text: str, lowered: str) -> Iterator[tuple[int, int]]:
    for word, places in _PLACES.items():
        start = -1
        while (start := lowered.find(word, start + 1)) >= 0:
            for before, after in places:
                if (found := after.match(text, start)) and not _NO_SECRET.fullmatch(found[1]):
                    line = text[max(0, start - 100) : start].rpartition("\n")[2]
                    if before.search(line):
                        yield found.span(1)


def _is_secret(name: str, value: str, *, quoted: bool) -> bool:
    if (
        quoted
        and _PROVIDER_VARIABLE.search(name)
        and not re.fullmatch(r"[A-Z_]+|[a-z_]+\.[\w.]+|([A-Z][a-z]*-)+\w+", value)
    ):
        return len(value) >= 12
    return _looks_random(value) and (name.lower() in ("bearer", "basic") or bool(_SECRET_NAME.search(name)))


def mask_chunks(chunks: Iterable[str]) -> Iterator[str]:
    """Masks JSON or JSON Lines that arrives in pieces. Strings with nothing to hide keep their bytes."""
    field_name = last_string = ""
    for piece, is_string in _pieces(chunks):
        if not is_string:
            field_name = last_string if piece.strip() == ":" else ""
            yield piece if len(piece) < 8 else mask_text(piece)
            continue
        try:
            text = json.loads(piece, strict=False) if "\\" in piece else piece[1:-1]
        except ValueError:
            yield mask_text(piece)
            continue
        if text and (_SECRET_NAME.search(field_name) or field_name.endswith("_KEY")):
            masked = MASK
        else:
            masked = text if len(text) < 8 else mask_text(text)
        field_name, last_string = "", text[-100:]
        yield piece if masked == text else json.dumps(masked)


def _pieces(chunks: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Splits into string literals and what lies between them."""
    unfinished = ""
    for chunk in chunks:
        text, unfinished = unfinished + chunk, ""
        for piece in _JSON_PIECE.finditer(text):
            if piece.end() == len(text):
                unfinished = piece[0]
            else:
                yield piece[0], piece[1] is not None
    if unfinished:
        yield unfinished, re.fullmatch(_JSON_STRING, unfinished) is not None


def mask_stream(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a masked copy in UTF-8, holding little more than the longest string in memory."""
    blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
    head = next(blocks, b"")
    pieces = mask_chunks(
        codecs.iterdecode(chain([head], blocks), json.detect_encoding(head), errors="replace")
    )
    pending = bytearray()
    for piece in pieces:
        pending += piece.encode()
        if len(pending) >= _BLOCK_BYTES:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending)


def mask_file(source: Path, destination: Path) -> None:
    with source.open("rb") as original, destination.open("wb") as copy:
        copy.writelines(mask_stream(original))
