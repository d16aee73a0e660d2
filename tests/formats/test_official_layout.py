"""The shortcut through `score.json` gives the rule's own bits, or declines."""

import json
from itertools import product

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from leaderboard.formats.official_layout import bits_if_official, split_if_official
from leaderboard.scoring.rule import TestIndex

names = st.lists(st.sampled_from(["a", "u", "e", ": true", '"', "\\", "\n", "é", "fals"]), max_size=3).map(
    "".join
)
maps = st.dictionaries(names, st.booleans(), min_size=1, max_size=10)
seeded = settings(derandomize=True, deadline=None, database=None)


def shortcut(tests, index):
    text = json.dumps({"task": tests}, indent=2, sort_keys=True)
    return bits_if_official(msgspec.json.decode(text, type=dict[str, msgspec.Raw])["task"], lambda: index)


@seeded
@given(maps)
def test_it_agrees_with_the_rule(tests):
    index = TestIndex(sorted(tests))
    assert shortcut(tests, index) == index.bits_from_map(tests)


@seeded
@given(maps, st.sampled_from([None, 1234, "ue", "true", 1e100, [], {"u": True}]), st.data())
def test_it_declines_any_other_name_or_value(tests, value, data):
    index, name = TestIndex(sorted(tests)), data.draw(st.sampled_from(sorted(tests)))
    rest = {other: passed for other, passed in tests.items() if other != name}
    for changed in (tests | {name: value}, rest, rest | {f"{name[:-1]}z": True}, tests | {"z": True}):
        assert shortcut(changed, index) is None


@seeded
@given(st.dictionaries(st.sampled_from(["a__b.1", "c-d", "e"]), maps, min_size=1))
def test_the_file_is_split_as_a_parser_splits_it(tasks):
    parts = split_if_official(json.dumps(tasks, indent=2).encode())
    assert {task: json.loads(bytes(part)) for task, part in parts.items()} == tasks


def test_no_damage_to_one_byte_is_read_as_anything_but_what_a_parser_reads():
    tests = {"b/x[}]": True, "b/y": False, "b/z": True}
    index, whole = TestIndex(sorted(tests)), json.dumps({"one": tests, "two": tests}, indent=2).encode()
    accepted = 0
    for at, new, removed in product(range(len(whole)), [b"", *(bytes([b]) for b in b'\0\n ,{}"eu')], (0, 1)):
        data = whole[:at] + new + whole[at + removed :]
        parts = split_if_official(data) or {}
        bits = {task: bits_if_official(part, lambda: index) for task, part in parts.items()}
        if bits and None not in bits.values():
            accepted += 1
            assert bits == {task: index.bits_from_map(read) for task, read in json.loads(data).items()}
    assert accepted
