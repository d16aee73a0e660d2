"""Runs one branch once: in a runner with the clean image's files, beside a holder of the program's."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from docker.types import Mount
from programbench.eval.pytest_timeout_retry import PYTEST_TIMEOUT_RETRY_PLUGIN_SOURCE

from evaluation.protocol.apt_packages import INSTALL_DEBS, prepared_debs
from evaluation.protocol.build import Build, compiled_launcher, container_environment
from evaluation.protocol.channel import Channel, LogEntry, command_for
from evaluation.protocol.inside.paths import BUILT, DEBS, EXECUTABLE, HOLD, VIEWS
from evaluation.protocol.packages import RERUN_PLUGIN, prepared_wheels
from evaluation.sandbox.connection import engine_errors
from evaluation.sandbox.container import WORKSPACE
from evaluation.sandbox.docker import Sandbox
from evaluation.sandbox.errors import EngineUnavailable, HostFull, LimitExceeded
from evaluation.suites.catalogue import Task

TEST_CAPABILITIES = ("NET_RAW",)
"""What tests and programs have officially, beyond a build's. Their only network is their own loopback."""
_RUNNERS_CAPABILITIES = ("SYS_CHROOT", "SETPCAP")
# More than the program has, so that it cannot trace the holder and use the holder's limits too.
_HOLDERS_CAPABILITIES = ("SYS_CHROOT",)
_TERMINALS = {"type": "devpts", "device": "devpts", "o": "newinstance,ptmxmode=0666,mode=0620,gid=5,max=256"}


class RecordedTest(msgspec.Struct):
    name: str
    status: str
    time: float = 0.0
    message: str = ""
    text: str = ""
    crashed: bool = False
    timed_out: bool = False
    retried: bool = False
    waited: float | None = None
    """For how long a failed test got no core, in its luckiest try. None where that was not measured."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Which of a branch's tests run, and how. The default is the official way. Names are short ones."""

    only: frozenset[str] | None = None
    skipped: frozenset[str] = frozenset()
    spared: frozenset[str] = frozenset()
    """Tests whose failure does not end a run under `pytest -x`. They get one try."""
    once: frozenset[str] = frozenset()
    """Tests that get one try."""
    keeps_going: bool = False
    """Whether `pytest -x` is overruled."""
    hurried: bool = False
    """Whether the pause before a new try is left out, unless a probe shows that it may matter."""
    workers: int = 0
    """For `pytest -n auto`. 0 means one for each core."""
    variables: tuple[tuple[str, str], ...] = ()
    """Added to the environment of a guarded run."""


OFFICIAL = Schedule()


class BranchResult(msgspec.Struct):
    """What the runner reports of one run of a branch."""

    started: bool = True
    holder_lost: bool = False
    """The program's container ended early: by the program's doing, or the engine's."""
    step: LogEntry | None = None
    records: list[RecordedTest] | None = None
    """None where pytest never finished."""
    stopped_early: bool = False
    """As `pytest -x` does."""
    broke: bool = False
    """pytest stopped with an internal error."""
    needs_pauses: bool = False
    """The run was hurried, and its probes did not show that this changed nothing."""
    unwitnessed: set[str] = set()
    """In a plain run, the tests that the report passes and our plugin did not see pass."""
    processor_seconds: float = 0.0
    launched: bool = False
    changes: set[str] = set()
    """What was done to the tests' files, by the program or by the tests themselves."""
    wrote_beside_tests: bool = False
    created: dict[str, str] = {}
    """Files that the tests themselves left under eval/, in base64."""
    reference_seen: str = ""
    left_running: int = 0
    opened: set[str] = set()
    """The tests' files that were opened by anything but the tests' own Python."""
    read_by_tests: set[str] = set()
    opened_hidden: set[str] = set()
    """The hidden files that the program opened, and found blank."""
    problem: str = ""
    """How the solution's files or processes broke the runner."""

    @property
    def limit(self) -> str:
        """The limit at which the branch was stopped."""
        return self.step.limit if self.step else ""

    def count(self, status: str) -> int:
        return sum(record.status == status for record in self.records or ())


class _Plan(msgspec.Struct):
    views: dict[str, str]
    """Each path in the workspace at which the program sees something else, with its name in VIEWS."""


class BranchRun:
    """The two containers of one run of a branch.

    Call `open`, `load`, `run` and `close`, once each. Only `run` runs any of a solution's code.
    """

    def __init__(self, sandbox: Sandbox, task: Task, image: str, branch: str) -> None:
        self._sandbox = sandbox
        self._image = image
        self._debs = prepared_debs(task, branch)
        self._files = {"tests.tar.gz": task.branch_archive(branch)}
        self._files |= {f"packages/{wheel.name}": wheel for wheel in prepared_wheels(task, branch)}
        self._files |= {f"views/debs/{deb.name}": deb for deb in self._debs or ()}
        self._volumes: dict[str, str] = {}
        self._containers: list[str] = []
        self._runner: Channel | None = None
        self._problem = ""

    def open(self) -> None:
        sandbox = self._sandbox
        files = self._files | {"launcher": compiled_launcher(sandbox, self._image)}
        for folder in (WORKSPACE, *sandbox.limits.shared_folders, VIEWS):
            self._volumes[folder] = sandbox.create_volume()
        self._volumes["/dev/pts"] = sandbox.create_volume(_TERMINALS)
        container_id = sandbox.create(
            self._image,
            command_for("runner"),
            env=container_environment(sandbox),
            mounts=[Mount(folder, volume, no_copy=True) for folder, volume in self._volumes.items()],
            more_capabilities=(*TEST_CAPABILITIES, *_RUNNERS_CAPABILITIES),
            writes_own_hosts=True,
            sparse_files=True,
        )
        self._containers.append(container_id)
        self._runner = Channel(sandbox, container_id)
        order = {
            "limits": dataclasses.asdict(sandbox.limits),
            "files": [(name, path.stat().st_size) for name, path in files.items()],
            "install_debs": "" if self._debs is None else INSTALL_DEBS,
            "rerun_plugin": "-".join(RERUN_PLUGIN),
            "timeout_plugin": PYTEST_TIMEOUT_RETRY_PLUGIN_SOURCE,
        }
        self._runner.tell(order, list(files.values()))
        self._runner.hear(dict)

    def load(
        self,
        program: Build,
        expected_outputs: Mapping[str, str] | None = None,
        *,
        read_only: bool = False,
        private: Sequence[str] = (),
        hidden: Sequence[str] = (),
    ) -> None:
        """Create the holder, which fills the volumes from the snapshot. Lay the tests on top, and start it.

        The program gets its own copy of each `private` path, and a blank for each `hidden` file.
        """
        assert self._runner
        self._runner.tell({"expected_outputs": expected_outputs or {}, "private": private, "hidden": hidden})
        mounts = self._holders_mounts(program, self._runner.hear(_Plan), read_only)
        try:
            # The program runs within the runner's limits, but reads the holder's from /sys/fs/cgroup.
            holder = self._sandbox.create(
                program.snapshot,
                [HOLD],
                mounts=mounts,
                more_capabilities=_HOLDERS_CAPABILITIES,
                beside=self._containers[0],
            )
            self._containers.append(holder)
            self._next_step()
            if not self._problem:
                with engine_errors():
                    self._sandbox.api.start(holder)
                self._next_step()
        except (EngineUnavailable, LimitExceeded) as error:  # the caller tries another program as a control
            self._problem = str(error)

    def run(
        self, reference_size: int, reference_sha256: str, schedule: Schedule, *, collect_created: bool = False
    ) -> BranchResult:
        assert self._runner
        if self._problem:
            return BranchResult(started=False, step=LogEntry("start_program", HOLD, 0.0, self._problem, -1))
        reference = {"reference_size": reference_size, "reference_sha256": reference_sha256}
        self._runner.tell(
            reference | {"collect_created": collect_created, "schedule": msgspec.to_builtins(schedule)}
        )
        try:
            result = self._runner.hear(BranchResult, self._sandbox.limits.test_seconds)
        except LimitExceeded as exceeded:
            return _stopped(str(exceeded), exceeded.limit)
        except msgspec.DecodeError as error:
            return _stopped(f"The results cannot be read: {error}")
        if result.limit == "host":
            raise HostFull("The Docker engine's disk is nearly full.")
        return _stopped(result.problem) if result.problem else result

    def close(self) -> None:
        """Remove the containers and volumes. What cannot be removed now is removed with the sandbox."""
        if self._runner:
            self._runner.close()
        with suppress(EngineUnavailable), engine_errors():
            for container_id in reversed(self._containers):
                self._sandbox.remove_container(container_id)
            for volume in self._volumes.values():
                self._sandbox.api.remove_volume(volume)

    def _holders_mounts(self, program: Build, plan: _Plan, read_only: bool) -> list[Mount]:
        """List the shared volumes, and the files that take the place of shared ones for the program alone."""
        views = {f"{WORKSPACE}/{name}": view for name, view in plan.views.items()}
        if not program.executable_is_link:
            views |= {EXECUTABLE: "executable", f"{BUILT}/executable": "executable"}
        if self._debs is not None:
            views[DEBS] = "debs"
        with engine_errors():
            # Only the runner's own code has written to this volume, so no name in it is a link.
            source = self._sandbox.api.inspect_volume(self._volumes[VIEWS])["Mountpoint"]
        shared = [
            Mount(folder, volume, read_only=read_only and folder == WORKSPACE, no_copy=folder == "/dev/pts")
            for folder, volume in self._volumes.items()
            if folder != VIEWS
        ]
        return shared + [Mount(path, f"{source}/{view}", type="bind") for path, view in views.items()]

    def _next_step(self) -> None:
        assert self._runner
        self._runner.tell({})
        self._problem = self._runner.hear(dict).get("problem", "")


def _stopped(cause: str, limit: str = "") -> BranchResult:
    return BranchResult(step=LogEntry("run_tests", "./eval/run.sh", 0.0, cause, -1, limit))
