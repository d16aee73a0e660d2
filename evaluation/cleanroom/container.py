"""Runs commands in a task's cleanroom, for an agent or a replay. Every command runs as `agent`."""

import json
import queue
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from evaluation.cleanroom.settings import AgentSettings
from evaluation.environment import KIB, MIB, format_bytes
from evaluation.sandbox.container import Completed
from evaluation.sandbox.docker import AGENT, Sandbox
from evaluation.sandbox.errors import EngineUnavailable, LimitExceeded, TaskUnavailable
from evaluation.sandbox.stream import STDOUT, Stream
from evaluation.suites.catalogue import Task


@dataclass(frozen=True)
class CommandResult:
    output: str
    exit_code: int
    """-1 where the command ran out of time."""

    @property
    def timed_out(self) -> bool:
        return self.exit_code == -1


def submits(result: CommandResult) -> bool:
    """Say whether the result is mini-swe-agent's sign that the work is done. Nothing after it is run."""
    first_line = result.output.lstrip().partition("\n")[0].strip()
    return result.exit_code == 0 and first_line == "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


RELAY_PORT = 18787
RELAY_ADDRESS = f"http://127.0.0.1:{RELAY_PORT}"
"""Inside the cleanroom."""


class Relay:
    """The worker's end of the relay. It uses the engine's own stream, so it needs no network."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._unread = bytearray()
        stream.send(iter(self._outgoing.get, None), then_close=True)

    def send(self, message: object) -> None:
        self._outgoing.put(json.dumps(message).encode() + b"\n")

    def messages(self, seconds: float, keep_watch: Callable[[], None]) -> Iterator[dict[str, Any]]:
        """Yield each message until the relay ends. Raises TimeoutError, or what `keep_watch` raises."""
        yield from self._whole_messages()
        for channel, data in self._stream.frames(seconds, keep_watch):
            if channel == STDOUT:
                self._unread += data
                if b"\n" in data:
                    yield from self._whole_messages()

    def caller_has_gone(self) -> bool:
        """Say whether the sender of the request that is being answered has closed its connection."""
        if len(self._unread) < _LARGEST_REQUEST:
            with suppress(TimeoutError):
                for channel, data in self._stream.frames(_GLANCE_SECONDS, lambda: None):
                    if channel == STDOUT:
                        self._unread += data
        return _GONE in self._unread

    def end_agent(self) -> None:
        """Have the relay kill the agent, and send the rest of its logs."""
        self._outgoing.put(None)

    def close(self) -> None:
        self.end_agent()
        self._stream.close()

    def _whole_messages(self) -> Iterator[dict[str, Any]]:
        while (end := self._unread.find(b"\n")) >= 0:
            line = self._unread[:end]
            del self._unread[: end + 1]
            yield json.loads(line)


STOCK_VARIABLES = {
    "PAGER": "cat",
    "MANPAGER": "cat",
    "LESS": "-R",
    "PIP_PROGRESS_BAR": "off",
    "TQDM_DISABLE": "1",
}
"""What the official baseline sets."""

_GONE = b'{"gone": true}\n'
_GLANCE_SECONDS = 0.05
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ENTERED = "[entered]"
_LONGEST_ARGUMENT = 100 * KIB  # the kernel allows 128
_SETUP_SECONDS = 600
_LARGEST_REQUEST = 32 * MIB  # as large as Anthropic takes
_TIDY_REPOSITORY = """
git config user.name || git config user.name agent
git config user.email || git config user.email agent@localhost
git cat-file -e "$0" || exit 0
rm -rf .git || exit 1
git init -q && git config user.name agent && git config user.email agent@localhost
echo /executable >> .git/info/exclude && git add --all && git commit -qm 'Initial commit'
exit 0
"""


class UnreadableSolution(Exception):
    """An uploaded solution cannot be unpacked."""


class Cleanroom:
    """A container of the task's image, in which the reference can be run but not read.

    Any method raises LimitExceeded once the disk limit is exceeded, and the container is then gone.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        task: Task,
        settings: AgentSettings,
        variables: Mapping[str, str] | None = None,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        """`while_waiting` is called often during each command of `run`, and may raise to abandon it."""
        self._settings, self._while_waiting = settings, while_waiting
        image = sandbox.image_digest(task.image)
        # Root keeps to the system's folders, as an image's own PATH may hold some that `agent` can write to.
        self._container = sandbox.start(image, env={"PATH": _SYSTEM_PATH}, more_capabilities=["SETFCAP"])
        self._environment = {"PATH": _SYSTEM_PATH} | sandbox.image_environment(image)
        self._environment |= {**STOCK_VARIABLES, **(variables or {})}
        self._seal(task)

    def run(self, command: str, seconds: float) -> CommandResult:
        script = command.replace("\0", "").encode(errors="replace")
        try:
            if len(script) > _LONGEST_ARGUMENT:
                done = self._as_agent(["bash", "-lc", 'eval "$(cat)"'], seconds, script, watched=True)
            else:
                done = self._as_agent(["bash", "-lc", "--", script.decode()], seconds, watched=True)
        except LimitExceeded as error:
            if error.limit != "output":
                raise
            return CommandResult(f"{error} It was stopped.", 137)
        omitted = (
            f"\n[{done.omitted_bytes:,} bytes were left out of the middle.]" if done.omitted_bytes else ""
        )
        return CommandResult(done.text + omitted, done.exit_code)

    def install(self, archive: Path, folder: str) -> None:
        """Unpack a trusted tar.gz as root, so that `agent` can run its programs but not change them."""
        with archive.open("rb") as file:
            command = ["sh", "-c", 'mkdir -p "$0" && tar --no-same-owner -xzf - -C "$0"', folder]
            done = self._container.run(command, timeout=_SETUP_SECONDS, stdin=file, cwd="/")
        if done.exit_code:
            raise EngineUnavailable(f"{archive.name} cannot be unpacked.", done.text[-300:].strip())

    def start_agent(self, argv: Sequence[str], variables: Mapping[str, str], logs: str = "") -> Relay:
        """Start a program as `agent`, beside a relay for its HTTP requests. The relay follows `logs` too."""
        relay = Relay(self._container.attach(self._program("relay")))
        command = self._entering(argv, variables, mark="")
        relay.send({"command": command, "port": RELAY_PORT, "logs": logs, "most_bytes": _LARGEST_REQUEST})
        return relay

    def check_limits(self) -> None:
        """Check the container's limits. Call it between commands too: background processes keep writing."""
        self._container.check_limits()

    def read_file(self, path: str, most_bytes: int) -> bytes | None:
        """Return a regular file that `agent` can read, of no more than `most_bytes`, or else None."""
        command = ["sh", "-c", f'test -f "$0" && head -c {most_bytes + 1} -- "$0"', path]
        done = self._as_agent(command, _SETUP_SECONDS, keep_bytes=most_bytes + KIB)
        return done.output if done.exit_code == 0 and len(done.output) <= most_bytes else None

    def write_file(self, path: str, content: bytes, seconds: float) -> bool:
        command = ["sh", "-c", 'mkdir -p -- "$(dirname -- "$0")" && cat > "$0"', path]
        return self._as_agent(command, seconds, content).exit_code == 0

    def export(self, destination: Path) -> None:
        """End the agent's processes, and pack what it can read. So the reference stays, under any name."""
        self._container.restart()
        self._container.export_workspace(destination, user=AGENT)
        if destination.stat().st_size > self._settings.workspace_bytes:
            most = format_bytes(self._settings.workspace_bytes)
            raise LimitExceeded("disk", f"The workspace packs to more than {most}.")

    def differences_from(self, solution: Path, most: int) -> list[str]:
        """List the solution's source files that the workspace lacks or holds differently. Export first."""
        made = self._container.run(["mktemp", "-d", "/uploaded-XXXXXXXX"], timeout=_SETUP_SECONDS, cwd="/")
        folder = made.text.strip()
        self._container.run(["chown", AGENT, folder], timeout=_SETUP_SECONDS, cwd="/")
        if self._container.put_archive(solution, folder, user=AGENT).exit_code == 0:
            self._as_agent(["/bin/chmod", "-R", "u+rwX", folder], _SETUP_SECONDS)
            done = self._as_agent([*self._program("compare"), folder, str(most)], _SETUP_SECONDS)
            if done.exit_code == 0:
                return [str(name) for name in json.loads(done.output)]
        raise UnreadableSolution

    def close(self) -> None:
        self._container.remove()

    def _seal(self, task: Task) -> None:
        self._python = "python3"
        done = self._container.run(
            [*self._program("seal"), "guard" if self._settings.guard_reference else "open"],
            timeout=_SETUP_SECONDS,
            cwd="/",
            env={"PATH": self._environment["PATH"]},
        )
        if done.exit_code:
            raise TaskUnavailable(f"The image {task.image} cannot be a cleanroom.", done.text[-300:].strip())
        found = json.loads(done.output)
        self._python = found["python"]
        if self._as_agent(["sh", "-c", _TIDY_REPOSITORY, found["git_object"]], _SETUP_SECONDS).exit_code:
            raise TaskUnavailable(f"The git repository in the image {task.image} holds the original program.")

    def _program(self, name: str) -> list[str]:
        return [self._python, "-I", "-S", "-c", _source(name)]

    def _entering(self, argv: Sequence[str], variables: Mapping[str, str], mark: str) -> list[str]:
        environment = {**self._environment, **variables}
        request = {"guard": self._settings.guard_reference, "environment": environment, "mark": mark}
        return [*self._program("enter"), json.dumps(request), *argv]

    def _as_agent(
        self,
        argv: Sequence[str],
        seconds: float,
        stdin: bytes = b"",
        keep_bytes: int = 0,
        watched: bool = False,
    ) -> Completed:
        command = self._entering(argv, {}, _ENTERED)
        wait = self._while_waiting if watched else lambda: None
        keep_bytes = keep_bytes or self._settings.output_bytes
        for _ in range(2):
            done = self._container.run(
                command, timeout=seconds, stdin=stdin, cwd="/", keep_bytes=keep_bytes, while_waiting=wait
            )
            if done.timed_out or done.output.startswith(_ENTERED.encode()):
                return replace(done, output=done.output.removeprefix(_ENTERED.encode()))
            self._container.restart()  # what the agent left running may have used up processes or memory
        raise EngineUnavailable("No command can be started in the cleanroom.", done.text[-300:].strip())


def write_empty_solution(destination: Path) -> None:
    tarfile.open(destination, "w:gz").close()


@cache
def _source(name: str) -> str:
    return (files("evaluation.cleanroom") / "inside" / f"{name}.py").read_text()
