import pytest

from leaderboard.formats.registry import entry_folders, read_struck_tests, struck_tests_file
from leaderboard.formats.run import Refusal
from tests.support.uploads import Link, inside, registry_entry, write


def test_entries_are_listed_by_id_without_links_or_litter(tmp_path):
    entries = inside("b", registry_entry()) | {
        "a/README.md": "",
        "c": Link("b"),
        ".git/HEAD": "",
        "notes": "",
    }
    write(tmp_path, inside("submissions", entries))
    for given in (tmp_path, tmp_path / "submissions"):
        assert [folder.name for folder in entry_folders(given)] == ["a", "b"]
    assert entry_folders(tmp_path / "submissions/b") == [tmp_path / "submissions/b"]


def test_a_folder_that_is_no_registry_is_refused(tmp_path):
    with pytest.raises(Refusal, match="submissions/<id>"):
        entry_folders(tmp_path)


def test_struck_tests_are_read_as_windows_saves_them(tmp_path):
    write(tmp_path, {"ignored_tests.json": '{"task": ["b/t"]}\r\n'.encode("utf-16")})
    assert read_struck_tests(struck_tests_file(tmp_path)) == {"task": ["b/t"]}


def test_a_link_is_no_list_of_struck_tests(tmp_path):
    write(tmp_path, {"other.json": {}, "registry/ignored_tests.json": Link("../other.json")})
    assert struck_tests_file(tmp_path / "registry") is None


@pytest.mark.parametrize("content", ["[]", '{"task": "b/t"}', "{", None])
def test_a_bad_list_of_struck_tests_names_its_file(tmp_path, content):
    write(tmp_path, {"strikes.json": content} if content else {})
    with pytest.raises(Refusal, match=r"strikes\.json: "):
        read_struck_tests(tmp_path / "strikes.json")
