"""Unpacks zip, tar, tar.gz and tar.zst into a `Tree`, within the limits."""

import gzip
import io
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Protocol, cast

import zstandard

from evaluation.environment import KIB, MIB, format_bytes
from evaluation.text import PastLimit, TextError
from leaderboard.formats import zips
from leaderboard.formats.documents import read_head
from leaderboard.formats.run import Unreadable
from leaderboard.formats.tree import Member, Meter, Tree, is_os_metadata

_HEADER_BYTES = 32 * KIB
_GLOBAL_HEADERS = 64
_LINK_BYTES = 4 * KIB
_MANY_MEMBERS = 5000
_SIZE_AND_TYPE = re.compile(rb"(?s).{124}(?= *([0-7]+)).{32}(.)")
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    zstandard.ZstdError,
    struct.error,
    ValueError,
    IndexError,
    OverflowError,
)
_SEND_AGAIN = "Pack it again, and check that the whole file is sent."
_OTHER_ARCHIVES = {b"7z\xbc\xaf": "7z", b"Rar!": "RAR", b"\xfd7zXZ": "xz", b"BZh91AY": "bzip2"}


class Packing(Enum):
    ZIP = rb"PK(\x03\x04|\x05\x06)"
    GZIP = rb"\x1f\x8b"
    ZSTD = rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"
    TAR = rb"(?s).{257}ustar[\x00 ]"


class _Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def packing_of(path: Path) -> Packing | None:
    return _packing_of_head(read_head(path))


def _packing_of_head(head: bytes) -> Packing | None:
    for signature, name in _OTHER_ARCHIVES.items():
        if head.startswith(signature):
            raise Unreadable(f"Archives in {name} form are not read.", "Use zip, tar, tar.gz or tar.zst.")
    return next((packing for packing in Packing if re.match(packing.value, head)), None)


def unpack(path: Path, name: str, tree: Tree) -> None:
    """Unpack an archive into the tree. A gzip file that is no tar becomes the tree's one member."""
    packing = packing_of(path)
    with _explain_damage(), path.open("rb") as file:
        if packing is Packing.ZIP:
            _unpack_zip(file, tree)
            return
        head = _decompress(file, packing).read(tarfile.BLOCKSIZE)
        file.seek(0)
        stream = _decompress(file, packing)
        if re.match(Packing.TAR.value, head) or head == bytes(tarfile.BLOCKSIZE):
            _unpack_tar(stream, path, tree)
            return
        if packing is not Packing.GZIP:  # only a tar's end marker shows that a zstd stream is whole
            raise Unreadable("The archive is cut off, or holds no tar.", _SEND_AGAIN)
        tree.meter.count(1, 0)
        source = tree.store(_counted(stream, tree))
        inner_name = re.sub(r"(?i)\.gz$", "", name)
        tree.add(Member(inner_name, stat.S_IFREG | 0o644, Path(source).stat().st_size, 0, source))


def walk_tar(file: BinaryIO, budget: int) -> Iterator[tuple[tarfile.TarInfo, Callable[[int], bytes]]]:
    """Yield each member of a tar, tar.gz or tar.zst, with a function that reads its first bytes, once.

    Nothing is written, and names are as the archive gives them. Raises PastLimit before more than
    `budget` bytes would be unpacked, and Unreadable if the archive is damaged.
    """
    spent = 0

    def charge(size: int) -> None:
        nonlocal spent
        spent += size
        if spent > budget:
            raise PastLimit(f"The archive unpacks to more than {format_bytes(budget)}.")

    with _explain_damage():
        packing = _packing_of_head(file.read(tarfile.BLOCKSIZE))
        file.seek(0)
        for info, tar in _tar_members(_decompress(file, packing), charge):
            yield info, partial(_first_bytes, tar, info)


def _first_bytes(tar: tarfile.TarFile, info: tarfile.TarInfo, size: int) -> bytes:
    with _explain_damage():
        return cast(_Readable, tar.extractfile(info)).read(min(size, info.size)) if info.isreg() else b""


def check_gzip(path: Path, budget: int) -> int:
    """Raise if the first `budget` bytes are cut off or damaged. Return how many were read."""
    total = 0
    with _explain_damage(), gzip.open(path) as stream:
        while total < budget and (chunk := stream.read(MIB)):
            total += len(chunk)
    return total


def _damaged(cause: str) -> Unreadable:
    return Unreadable(f"The archive is damaged or cut off: {cause}.", _SEND_AGAIN)


@contextmanager
def _explain_damage() -> Iterator[None]:
    try:
        yield
    except TextError:
        raise
    except EOFError as error:
        raise Unreadable("The archive is cut off.", _SEND_AGAIN) from error
    except _DAMAGE as error:
        raise Unreadable("The archive is damaged or cut off.", _SEND_AGAIN) from error


def _decompress(file: BinaryIO, packing: Packing | None) -> _Readable:
    if packing is Packing.GZIP:
        return gzip.GzipFile(fileobj=file)
    if packing is Packing.ZSTD:
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    return file


def _counted(stream: _Readable, tree: Tree) -> Iterator[bytes]:
    while chunk := stream.read(MIB):
        tree.meter.count(0, len(chunk))
        yield chunk


def _exactly(stream: _Readable, size: int) -> Iterator[bytes]:
    while size > 0:
        chunk = stream.read(min(size, MIB))
        if not chunk:
            raise EOFError
        size -= len(chunk)
        yield chunk


def _safe_path(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or "\0" in name or re.match(r"[A-Za-z]:/", name):
        cause = f"The path {name[:200]} leads out of the archive."
        raise Unreadable(cause, "Pack the folder again from inside it, with relative paths.")
    return "/".join(parts)


def _unpack_zip(file: BinaryIO, tree: Tree) -> None:
    # Sizes come first, so that a bomb writes nothing.
    tree.meter.count(0, sum(info.file_size for info, _, _ in zips.entries(file, tree.limits)))
    for info, mode, mtime in zips.entries(file, tree.limits):
        tree.meter.count(1, 0)
        member = Member(_safe_path(info.filename), mode, 0, mtime)
        if not member.path or is_os_metadata(member.path):
            continue
        if member.is_file:
            source = tree.store(_exactly(zips.open_entry(file, info), info.file_size))
            tree.add(replace(member, size=info.file_size, source=source))
        elif member.is_link:
            target = zips.open_entry(file, info).read(_LINK_BYTES)
            tree.add(replace(member, source=target.decode(errors="surrogateescape")))
        elif stat.S_ISDIR(mode):
            tree.add(member)


class _TarStream:
    """Feeds `tarfile`, and bounds each header, which `tarfile` would load whatever its size."""

    def __init__(self, stream: _Readable) -> None:
        self._stream = stream
        self._position = 0
        self.header_budget: int | None = _HEADER_BYTES
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if self.header_budget is not None:
            self.header_budget -= size
            if size < 0 or self.header_budget < 0:
                raise _damaged("a header is too long")
        self.last_read = b"".join(_exactly(self._stream, size))
        self._position += size
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise _damaged("a member overlaps the one before")
        for chunk in _exactly(self._stream, position - self._position):
            self._position += len(chunk)


def _unpack_tar(source: _Readable, path: Path, tree: Tree) -> None:
    for info, tar in _tar_members(source, partial(tree.meter.count, 0)):
        tree.meter.count(1, 0)
        if tree.meter.members == _MANY_MEMBERS:
            _count_ahead(path, Meter(tree.limits, tree.meter.packed_bytes))
        _add_tar_member(tar, info, tree)


def _count_ahead(path: Path, meter: Meter) -> None:
    """Raise PastLimit if a tar has too many members. It has no directory, and `tarfile` is slow to count."""
    with path.open("rb") as file:
        stream = io.BufferedReader(cast(Any, _decompress(file, packing_of(path))), MIB)
        while found := _SIZE_AND_TYPE.match(stream.read(tarfile.BLOCKSIZE)):
            padded = -(-int(found[1], 8) // tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE
            meter.count(found[2] not in b"xgLK", tarfile.BLOCKSIZE + padded)  # those types extend a header
            for _ in _exactly(stream, padded):
                pass


def _tar_members(
    source: _Readable, charge: Callable[[int], None]
) -> Iterator[tuple[tarfile.TarInfo, tarfile.TarFile]]:
    """Yield a tar's members. `charge` hears of all bytes before they are unpacked, and may raise."""
    stream = _TarStream(source)
    with tarfile.TarFile(fileobj=cast(Any, stream), encoding="utf-8") as tar:
        while info := tar.next():
            cast(Any, tar).members.clear()  # `tarfile` keeps every header that it has seen
            if info.size < 0 or len(tar.pax_headers or ()) > _GLOBAL_HEADERS:
                raise _damaged("a header makes no sense")
            charge(max(info.size, tar.offset - info.offset))  # a sparse file is larger than its data
            stream.header_budget = None
            yield info, tar
            stream.header_budget = _HEADER_BYTES
    # `tarfile` takes a damaged header for the end, and would drop the rest without a word.
    if any(stream.last_read):
        raise _damaged("a header is damaged")
    while chunk := source.read(MIB):  # reaches the checksum
        charge(len(chunk))
        if chunk.strip(b"\0"):
            raise _damaged("there is more after its end")


def _add_tar_member(tar: tarfile.TarFile, info: tarfile.TarInfo, tree: Tree) -> None:
    path, mode = _safe_path(info.name), info.mode & 0o777
    mtime = int(min(max(info.mtime, 0), 2**32))
    if not path or is_os_metadata(path):
        return
    if info.isreg():
        source = tree.store(_exactly(cast(_Readable, tar.extractfile(info)), info.size))
        tree.add(Member(path, stat.S_IFREG | mode, info.size, mtime, source))
    elif info.islnk():
        original = tree.get(_safe_path(info.linkname))
        if original is None:
            cause = f"{path} is a hard link to {info.linkname[:200]}, which is not in the archive."
            raise Unreadable(cause, "Pack the file itself.")
        tree.meter.count(0, original.size)
        tree.add(replace(original, path=path))
    elif info.issym():
        tree.add(Member(path, stat.S_IFLNK | mode, 0, mtime, info.linkname[:_LINK_BYTES]))
    elif info.isdir():
        tree.add(Member(path, stat.S_IFDIR | mode, 0, mtime))
