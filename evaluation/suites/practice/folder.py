"""Writes the practice suite's folder, in the same form as any suite's."""

import shutil
from pathlib import Path

import msgspec
import yaml
from filelock import FileLock

from evaluation.suites.practice.packing import write_whole
from evaluation.suites.practice.programs import Program, programs

_SUITE = {
    "slug": "practice",
    "title": "Practice",
    "description": "Seven small programs from Debian, under the same rules, for a first try.",
}


class Recording(msgspec.Struct, frozen=True):
    """What a task's test archives were made from."""

    tests_fingerprint: str
    reference_sha256: str


def write_catalogue(folder: Path) -> None:
    """Bring `suite.yaml` and `tasks/` up to date. A current folder is only read."""
    if not _outdated_files(folder) and not _leftovers(folder):
        return
    with _lock(folder):
        _update(folder)


def read_recording(folder: Path, program: Program) -> Recording | None:
    try:
        return msgspec.json.decode(_recording_path(folder, program).read_bytes(), type=Recording)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def has_tests(folder: Path, program: Program, recording: Recording) -> bool:
    archives = (_archive_path(folder, program, branch) for branch in program.branches)
    return read_recording(folder, program) == recording and all(path.is_file() for path in archives)


def write_tests(folder: Path, program: Program, recording: Recording, archives: dict[str, bytes]) -> None:
    with _lock(folder):
        # Archives come last: a job starts once they are there, and needs the reference's hash.
        for branch in archives:
            _archive_path(folder, program, branch).unlink(missing_ok=True)
        write_whole(_recording_path(folder, program), msgspec.json.encode(recording))
        _update(folder)
        for branch, content in archives.items():
            write_whole(_archive_path(folder, program, branch), content)


def _lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".catalogue.lock")


def _recording_path(folder: Path, program: Program) -> Path:
    return folder / "blobs" / program.task_id / "recording.json"


def _archive_path(folder: Path, program: Program, branch: str) -> Path:
    return folder / "blobs" / program.task_id / "tests" / f"{branch}.tar.gz"


def _update(folder: Path) -> None:
    for leftover in _leftovers(folder):
        shutil.rmtree(leftover)
    for path, content in _outdated_files(folder).items():
        write_whole(path, content)


def _leftovers(folder: Path) -> list[Path]:
    """Find tasks that another version wrote, and archives of other cases than the current ones."""
    task_ids = {program.task_id for program in programs()}
    leftovers = [path for path in folder.glob("tasks/*/") if path.is_dir() and path.name not in task_ids]
    for program in programs():
        recording = read_recording(folder, program)
        if recording and recording.tests_fingerprint != program.tests_fingerprint:
            leftovers.append(_recording_path(folder, program).parent)
    return leftovers


def _outdated_files(folder: Path) -> dict[Path, bytes]:
    """Find the files that must be written again.

    In the order of writing: a reader that finds a YAML file finds all that it stands for.
    """
    files = {}
    for program in programs():
        task = folder / "tasks" / program.task_id
        files[task / "tests.json"] = _tests_json(program)
        files[task / "task.yaml"] = _task_yaml(program, read_recording(folder, program))
    files[folder / "suite.yaml"] = yaml.safe_dump(_SUITE, sort_keys=False).encode()
    return {path: new for path, new in files.items() if not path.is_file() or path.read_bytes() != new}


def _tests_json(program: Program) -> bytes:
    branches = {
        branch: {"ignored": False, "ignore_reason": "", "tests": program.test_names(branch)}
        for branch in program.branches
    }
    return msgspec.json.format(msgspec.json.encode({"branches": branches}))


def _task_yaml(program: Program, recording: Recording | None) -> bytes:
    fields = {
        "repository": program.repository,
        "language": program.language,
        "difficulty": program.difficulty,
        "image": program.image,
        "eval_clean_hashes": [recording.reference_sha256] if recording else [],
    }
    return yaml.safe_dump(fields, sort_keys=False).encode()
