"""Packs a folder. While it is unchanged it packs to the same bytes, so an upload can go on another day."""

import tarfile
from pathlib import Path

import zstandard

from leaderboard.formats.tree import is_litter


def pack(folder: Path, into: Path) -> Path:
    """The archive keeps the folder's name, which may say what task or run it is."""
    name = folder.name or "run"
    archive = into / f"{name}.tar.zst"
    # A solution's build may read its history. A run's own holds nothing to score, and perhaps secrets.
    left_out = "" if (folder / "compile.sh").exists() else f"{name}/.git"
    own_scratch = f"{name}/{into.relative_to(folder).as_posix()}" if into.is_relative_to(folder) else ""

    def tidy(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.name in (left_out, own_scratch) or is_litter(member.name) or member.isdev():
            return None
        member.mtime = 0 if member.isdir() else int(member.mtime)
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    compressor = zstandard.ZstdCompressor(threads=-1, write_checksum=True)
    with zstandard.open(archive, "wb", compressor) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        tar.add(folder, name, filter=tidy)
    return archive
