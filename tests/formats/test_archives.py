import gzip
import io
import tarfile
import zipfile

import pytest

from evaluation.text import PastLimit
from leaderboard.formats import archives
from leaderboard.formats.archives import walk_tar
from tests.support import uploads
from tests.support.entries import ALPHA, outcomes
from tests.support.uploads import PACKINGS, PASSED, RUN, Link, as_bytes, pack, run_folder


def tar_with(info):
    """A run's archive, after one header of the caller's."""
    return info.tobuf() + pack(run_folder(), "tar")


def link_header(name, kind, target):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


@pytest.mark.parametrize("packing", ["zip", "tar.gz"])
@pytest.mark.parametrize("name", ["../escaped", "run/../../escaped", "{tmp}/escaped", "C:/escaped"])
def test_a_path_that_leads_out_is_refused(read, tmp_path, packing, name):
    upload = pack(run_folder() | {name.format(tmp=tmp_path): "x"}, packing)
    assert "leads out of the archive" in str(read.refusal(upload))
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("packing", [None, "zip", "tar"])
def test_a_link_that_leads_out_is_refused(read, tmp_path, packing):
    uploads.write(tmp_path, {"private/score.json": RUN})
    for name, target in (("score.json", tmp_path / "private/score.json"), ("_stats", "../../private")):
        files = {name: Link(str(target)), "README.md": ""}
        assert "outside the upload" in str(read.refusal(pack(files, packing) if packing else files))


def test_a_file_put_through_a_link_is_refused(read, tmp_path):
    files = uploads.workspace() | {"out": Link(str(tmp_path)), "out/escaped": "x"}
    job = uploads.harbor_trial(ALPHA, outcomes(1), files=uploads.inside("artifacts/workspace", files))
    assert "puts files through it" in str(read.refusal(pack(job)))


def test_a_link_within_the_upload_is_followed_but_not_for_ever(read):
    assert read.passed(pack({"_stats/score.json": Link("../blob"), "blob": as_bytes(RUN)})) == PASSED
    assert "leads to no file" in str(read.refusal(pack({"score.json": Link("b"), "b": Link("score.json")})))


def test_a_hard_link_must_be_to_a_member(read):
    assert "not in the archive" in str(read.refusal(tar_with(link_header("a.json", tarfile.LNKTYPE, "b"))))


def test_devices_and_pipes_are_passed_over(read):
    assert read.passed(tar_with(link_header("score.json", tarfile.FIFOTYPE, ""))) == PASSED


@pytest.mark.parametrize("packing", PACKINGS)
def test_an_archive_cut_off_anywhere_is_refused(read, packing):
    whole = pack(run_folder(), packing)
    end = len(whole.rstrip(b"\0")) if packing == "tar" else len(whole)
    for length in {*range(512, end, 512), end // 2, end - 1}:
        assert "cut off" in str(read.refusal(whole[:length])), length


def test_a_zip_cut_off_just_after_a_zip_inside_it_is_not_taken_for_that_one(read):
    buffer, inner = io.BytesIO(), pack(run_folder(), "zip")
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("old.zip", inner)
    whole = buffer.getvalue()
    assert "cut off" in str(read.refusal(whole[: whole.index(inner) + len(inner)]))


def test_a_damaged_header_does_not_end_the_archive_quietly(read):
    whole = bytearray(pack(run_folder(packaged=False), "tar"))
    whole[whole.index(b"acme__beta")] ^= 1
    assert "damaged" in str(read.refusal(bytes(whole)))


def test_changed_content_fails_the_checksum(read):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("score.json", as_bytes({ALPHA: 0.1}))
    stored_tar = gzip.compress(pack({"score.json": {ALPHA: 0.1}}, "tar"), compresslevel=0)
    for whole in (buffer.getvalue(), stored_tar):
        assert "The archive is damaged" in str(read.refusal(whole.replace(b": 0.1", b": 0.9")))


def test_a_zip64_archive_is_read(read, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    upload = pack(run_folder(), "zip")
    assert b"PK\x06\x06" in upload
    assert read.passed(upload) == PASSED


def test_an_archive_of_another_kind_is_named(read):
    assert "7z" in str(read.refusal(b"7z\xbc\xaf\x27\x1c"))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("score.json", as_bytes(RUN))
    assert "other than deflate" in str(read.refusal(buffer.getvalue()))


@pytest.mark.parametrize("packing", ["zip", "tar.zst"])
@pytest.mark.parametrize(
    "limit",
    [
        "upload_bytes",
        "unpacked_bytes",
        "members",
        "run_files",
        "path_bytes",
        "solution_bytes",
        "config_bytes",
        "json_bytes",
        "json_values",
        "nesting",
    ],
)
def test_each_limit_refuses_by_the_name_of_its_setting(read, packing, limit):
    refusal = read.refusal(pack(run_folder(solutions=True), packing), limits={limit: 2})
    assert f"CLEANROOM_MAX_{limit.upper()})" in str(refusal)


def test_limits_also_bind_folders_workspaces_and_tables(read):
    assert "MAX_MEMBERS" in str(read.refusal(run_folder(), limits={"members": 2}))
    job = uploads.harbor_job(solutions=True)
    assert "MAX_SOLUTION_BYTES" in str(read.refusal(job, limits={"solution_bytes": 50}))
    assert "MAX_CSV_BYTES" in str(read.refusal(uploads.table(), limits={"csv_bytes": 50}))


def test_walking_a_tar_reads_the_start_of_any_member_within_a_budget():
    whole = pack({"large": "a" * 50_000, "link": Link("large"), "small": "bc"})
    walked = [(info.name, start(3)) for info, start in walk_tar(io.BytesIO(whole), 100_000)]
    assert walked == [("large", b"aaa"), ("link", b""), ("small", b"bc")]
    with pytest.raises(PastLimit):
        next(walk_tar(io.BytesIO(whole), 40_000))


def test_a_flood_of_problems_is_cut_short(read):
    problems = read.refusal(as_bytes({f"a__{n}.1": 1 for n in range(2000)})).problems
    assert (len(problems), problems[-1].cause) == (501, "Reading stopped here.")


@pytest.mark.parametrize("layout", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_of_too_many_members_is_refused_before_they_are_unpacked(read, monkeypatch, layout):
    added = []
    monkeypatch.setattr(archives, "_MANY_MEMBERS", 5)
    monkeypatch.setattr(archives, "_add_tar_member", lambda tar, info, tree: added.append(info))
    upload = gzip.compress(tarfile.TarInfo("long" * 50).tobuf(layout) * 1000 + bytes(1024))
    assert "CLEANROOM_MAX_MEMBERS" in str(read.refusal(upload, limits={"members": 999}))
    assert len(added) == 4
    assert "CLEANROOM_MAX_MEMBERS" not in str(read.refusal(upload, limits={"members": 1000}))
