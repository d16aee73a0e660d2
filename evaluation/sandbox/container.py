"""A running container that takes commands."""

import io
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from docker import APIClient
from docker.errors import APIError

from evaluation.environment import MIB, format_bytes
from evaluation.sandbox.connection import engine_errors
from evaluation.sandbox.errors import EngineUnavailable, LimitExceeded, TaskUnavailable
from evaluation.sandbox.limits import Limits
from evaluation.sandbox.stream import STDERR, STDOUT, Stream, chunks

WORKSPACE = "/workspace"
_DISK_CHECK_SECONDS = 1.0
_COPY_SECONDS = 600
# Waits for a line, because the SDK loses output that arrives with the HTTP headers. Then gives its id.
_PRELUDE = 'read -r _; echo $$; exec "$@"'


@dataclass(frozen=True)
class Completed:
    exit_code: int
    """-1 where the command was stopped."""
    output: bytes
    """Standard output and error together. Past `keep_bytes`, the middle is left out."""
    seconds: float
    timed_out: bool = False
    omitted_bytes: int = 0

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class _Ends:
    """Keeps the start and the end of a stream."""

    def __init__(self, size: int) -> None:
        self.kept = bytearray()
        self.omitted = 0
        self._size = size

    def write(self, data: bytes) -> None:
        self.kept += data
        if (excess := len(self.kept) - self._size) > 0:
            del self.kept[self._size // 2 : self._size // 2 + excess]
            self.omitted += excess


class Owner(Protocol):
    """What a container needs of the sandbox that made it."""

    api: APIClient
    limits: Limits

    def check_stop(self) -> None: ...

    def remove_container(self, container_id: str) -> None: ...


class Container:
    def __init__(self, sandbox: Owner, container_id: str, user: str) -> None:
        self.id = container_id
        self.user = user
        self._sandbox = sandbox
        self._api = sandbox.api
        self._next_disk_check = time.monotonic() + _DISK_CHECK_SECONDS

    def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float,
        stdin: bytes | BinaryIO = b"",
        user: str | None = None,
        cwd: str = WORKSPACE,
        env: Mapping[str, str] | None = None,
        keep_bytes: int = MIB,
        stdout: BinaryIO | None = None,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> Completed:
        """Run a command: a string in a login shell, as the official harness does, or a list as it is.

        A command that times out is killed with its process group, and so is one that exceeds the
        output limit, which raises LimitExceeded. Passing the disk limit ends the container too.
        Where `stdout` is given, standard output goes there whole, up to the disk limit.
        """
        argv = ["bash", "-lc", command] if isinstance(command, str) else list(command)
        started = time.monotonic()
        with engine_errors():
            self._sandbox.check_stop()
            execution = self._api.exec_create(
                self.id,
                ["/bin/sh", "-c", _PRELUDE, "sh", *argv],
                stdin=True,
                user=user or self.user,
                workdir=cwd,
                environment=dict(env or {}),
            )["Id"]
            output = _Ends(keep_bytes)
            with closing(Stream(self._api.exec_start(execution, socket=True))) as stream:
                data = chunks(io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin)
                stream.send(itertools.chain([b"\n"], data), then_close=True)
                finished = self._follow(stream, timeout, output, stdout, while_waiting)
            exit_code = self._exit_code(execution, started + timeout) if finished else -1
        seconds = time.monotonic() - started
        return Completed(exit_code, bytes(output.kept), seconds, exit_code == -1, output.omitted)

    def attach(self, argv: Sequence[str]) -> Stream:
        """Start a program, and return its streams. It must read a line before it writes any."""
        with engine_errors():
            execution = self._api.exec_create(self.id, list(argv), stdin=True, user=self.user, workdir="/")
            return Stream(self._api.exec_start(execution["Id"], socket=True))

    def put_archive(self, archive: Path, folder: str = WORKSPACE, *, user: str | None = None) -> Completed:
        """Unpack a tar or tar.gz with the container's own tar, so that its links never touch the host."""
        with archive.open("rb") as file:
            flags = "-xzf" if file.read(2) == b"\x1f\x8b" else "-xf"
            file.seek(0)
            return self.run(
                ["tar", "-C", folder, flags, "-"], timeout=_COPY_SECONDS, stdin=file, user=user, cwd="/"
            )

    def export_workspace(self, destination: Path, *, user: str | None = None) -> None:
        """Pack /workspace as a tar.gz. What the user cannot read, such as the reference, is left out."""
        command = ["tar", "-C", WORKSPACE, "--ignore-failed-read", "--sparse", "-czf", "-", "."]
        with destination.open("wb") as file:
            done = self.run(command, timeout=_COPY_SECONDS, user=user, cwd="/", stdout=file)
        if done.exit_code not in (0, 1):  # 1 means that a file changed as it was read
            raise TaskUnavailable("The server could not finish packing the solution.", done.text[-300:])

    def restart(self) -> None:
        """End every process, and keep the files."""
        with engine_errors():
            self._api.restart(self.id, timeout=0)

    def remove(self) -> None:
        self._sandbox.remove_container(self.id)

    def _follow(
        self,
        stream: Stream,
        timeout: float,
        output: _Ends,
        stdout: BinaryIO | None,
        while_waiting: Callable[[], None],
    ) -> bool:
        def tick() -> None:
            self.check_limits()
            while_waiting()

        limits = self._sandbox.limits
        sinks: dict[int, Callable[[bytes], object]] = {STDOUT: (stdout or output).write, STDERR: output.write}
        limit, room = ("disk", limits.disk_bytes) if stdout else ("output", limits.output_bytes)
        process_id: bytes | None = None
        written = 0
        try:
            for channel, data in stream.frames(timeout, tick):
                if process_id is None and channel == STDOUT:
                    first, _, rest = data.partition(b"\n")
                    is_id = first.isdigit() and len(first) < 10  # the shell may be a solution's own
                    process_id, data = (first, rest) if is_id else (b"", data)
                written += len(data)
                if written > room:
                    stream.close()
                    self._kill_group(process_id)
                    raise LimitExceeded(limit, f"The command wrote more than {format_bytes(room)}.")
                sinks.get(channel, output.write)(data)
        except TimeoutError:
            stream.close()
            self._kill_group(process_id)
            return False
        return True

    def _kill_group(self, process_id: bytes | None) -> None:
        if process_id:
            command = ["/bin/sh", "-c", f"kill -KILL -{int(process_id)}; true"]
            execution = self._api.exec_create(self.id, command, user="0", workdir="/")["Id"]
            self._api.exec_start(execution)
            if self._api.exec_inspect(execution)["ExitCode"] == 0:
                return
        self.restart()  # there was no room for one more process

    def _exit_code(self, execution: str, deadline: float) -> int:
        while (state := self._api.exec_inspect(execution))["Running"]:
            if time.monotonic() > deadline:
                self.restart()
                return -1
            self.check_limits()
            time.sleep(0.01)
        exit_code = state["ExitCode"]
        # An engine that shuts down ends the command too, and that must not pass for its result.
        if exit_code is None or (exit_code and not self._api.inspect_container(self.id)["State"]["Running"]):
            raise EngineUnavailable("The container stopped while a command was running.")
        return int(exit_code)

    def check_limits(self) -> None:
        """Raise Cancelled, or LimitExceeded past the disk limit. Call it often while a command runs."""
        self._sandbox.check_stop()
        if time.monotonic() < self._next_disk_check:
            return
        allowed = self._sandbox.limits.disk_bytes
        used = self._disk_used()
        self._next_disk_check = time.monotonic() + _DISK_CHECK_SECONDS
        if used > allowed:
            self.remove()
            raise LimitExceeded("disk", f"The container's files grew past {format_bytes(allowed)}.")

    def _disk_used(self) -> int:
        def measure() -> int:
            return sum(
                found.get("SizeRw", 0) for found in self._api.containers(filters={"id": self.id}, size=True)
            )

        try:
            return measure()
        except APIError:
            # The containerd image store gives up if a file vanishes as it counts. To skip the
            # measurement would let a container that keeps deleting files escape the limit.
            self._api.pause(self.id)
            try:
                return measure()
            finally:
                self._api.unpause(self.id)
