"""`score` and `import_registry` beside the official tools, and the memory that intake needs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks import large_uploads
from benchmarks.synthetic import Synthetic
from evaluation.suites.installed import official_suite
from leaderboard.config import SETTINGS_MODULE

ROUNDS = 5
ENTRIES = 20
CLEANROOM = [sys.executable, "-m", "leaderboard"]
OFFICIAL = str(Path(sys.executable).with_name("programbench"))

# A child's peak memory starts from its parent's, so a small process stands between them.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*command: str | Path) -> tuple[float, float]:
    """A whole process's seconds, and its peak resident memory in MB."""
    seconds, peak = subprocess.check_output([sys.executable, "-c", _MEASURE, *command]).split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def row(work: str, ours: str, beside: str = "", ratio: float | None = None) -> None:
    print(f"{work:<54}{ours:>18}{beside:>18}{f'{ratio:.1f}x' if ratio else '':>8}", flush=True)


def score_a_run(synthetic: Synthetic, folder: Path) -> None:
    run = synthetic.write_entry(folder, 0, reports=True)
    commands = ([*CLEANROOM, "score", run, "--json"], [OFFICIAL, "submit", "verify", run])
    rounds = [[measure(*command) for command in commands] for _ in range(ROUNDS + 1)][1:]
    ours, official = (
        [median(part) for part in zip(*side, strict=True)] for side in zip(*rounds, strict=True)
    )
    shown = [f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in (ours, official)]
    row("score, full run folder | programbench submit verify", shown[0], shown[1], official[0] / ours[0])


def load_and_sum(entry: Path) -> float:
    """What the official board does with each entry."""
    scores = json.loads((entry / "_stats/score.json").read_text())
    ignored: set[str] = set()
    kept = ([passed for name, passed in tests.items() if name not in ignored] for tests in scores.values())
    return sum(sum(outcomes) / len(outcomes) for outcomes in kept)


def import_entries(synthetic: Synthetic, folder: Path) -> None:
    entries = synthetic.write_registry(folder / "registry", ENTRIES)

    def import_once() -> float:
        with tempfile.TemporaryDirectory() as data:
            command = [sys.executable, "-m", "benchmarks.importing", str(folder / "registry")]
            return float(subprocess.check_output(command, env=os.environ | {"CLEANROOM_DATA_DIR": data}))

    rounds = [(import_once(), timed(lambda: list(map(load_and_sum, entries)))) for _ in range(ROUNDS + 1)][1:]
    ours, official = map(median, zip(*rounds, strict=True))
    row(
        f"Importing {ENTRIES} entries, stored | json and sum",
        f"{ours:.2f} s",
        f"{official:.2f} s",
        official / ours,
    )


def intake_memory(synthetic: Synthetic, folder: Path) -> None:
    for title, write in large_uploads.UPLOADS.items():
        with tempfile.TemporaryDirectory(dir=folder) as place:
            path = write(synthetic, Path(place))
            seconds, memory = measure(sys.executable, "-m", large_uploads.__name__, path)
        row(f"Intake: {title}", f"{seconds:.1f} s, {memory:.0f} MB")


def main() -> None:
    parts = {"score": score_a_run, "import": import_entries, "memory": intake_memory}
    synthetic = Synthetic(official_suite())
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in ("DATABASE_URL", "CELERY_BROKER_URL", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        os.environ["CLEANROOM_DATA_DIR"] = str(folder / "data")
        os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS_MODULE
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")  # both sides run compiled, as installed
        row("Work | beside", "Ours", "Beside")
        for name in sys.argv[1:] or parts:
            parts[name](synthetic, folder)


if __name__ == "__main__":
    main()
