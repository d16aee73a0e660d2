"""Tells the team what was set aside or stopped, and why. No note names a test or one of its files."""

from collections.abc import Collection, Iterator
from typing import Any

from evaluation.environment import format_bytes
from evaluation.protocol.build import Build, Paths
from evaluation.protocol.judge import Ruling
from evaluation.sandbox.limits import Limits

_REFUSALS = {
    "bad_archive": "The solution cannot be unpacked as a tar.gz.",
    "compile_failed": "compile.sh failed.",
    "no_executable": "The build left no ./executable to test.",
    "reference_copy": "The solution uses a copy of the original program.",
}
_NAMED_PATHS = 5


def refusal(built: Build, limits: Limits) -> str:
    if built.refusal in _REFUSALS:
        return f"{_REFUSALS[built.refusal]} {built.detail}".strip()
    return f"The build exceeded {limit_in_words(built.refusal, limits, limits.build_seconds)}."


def limit_in_words(limit: str, limits: Limits, seconds: int) -> str:
    amount = {
        "time": f"{seconds:,} s",
        "memory": format_bytes(limits.memory_bytes),
        "process": f"{limits.processes:,} processes and threads",
        "disk": format_bytes(limits.disk_bytes),
        "output": format_bytes(limits.output_bytes),
    }[limit]
    return f"the {limit} limit of {amount}"


def about_build(built: Build) -> Iterator[str]:
    if not built.refusal and not built.reference_size:
        yield "The original program is not available here, so no test was left out as faulty."
    if built.copies.count:
        yield f"Copies of the original program were deleted before the build: {_listed(built.copies)}."
    if built.shipped_executable:
        yield "The archive's own ./executable was deleted before the build, which must make a new one."
    if built.packed.count:
        yield f"Files that hold a packed copy of the original program were deleted: {_listed(built.packed)}."
    if built.steering.count:
        yield f"These files could affect the test runner, so it does not see them: {_listed(built.steering)}."
    if built.outside.count:
        yield (
            "The build wrote files outside /workspace. The solution can use them, but the tests cannot: "
            f"{_listed(built.outside)}."
        )


def about_branch(ruling: Ruling, limits: Limits) -> Iterator[str]:
    attempt = ruling.attempt
    if attempt.step and attempt.step.out_of_memory and not attempt.limit:
        yield f"A process was killed at {limit_in_words('memory', limits, 0)} while the tests ran."
    if attempt.step and attempt.step.out_of_processes:
        yield f"The tests and the program reached {limit_in_words('process', limits, 0)}."
    if ruling.own_copies:
        yield (
            "The solution changed files of the tests that the original program leaves alone. The tests ran "
            "again with those files protected, and a test counts only if it passed both times."
        )
    elif ruling.offences:
        yield (
            "The solution changed the tests' files, or added code or configuration for the test runner. "
            "That run was set aside, and the tests ran again with /workspace read-only."
        )
    if ruling.read_expected:
        yield (
            "The solution opened files that hold the tests' expected outputs, which the original program "
            "never opens. The tests ran again with those files hidden from it."
        )
    if ruling.supplied_outputs:
        yield (
            "Some tests have no expected output, and would accept whatever the solution printed. The server "
            "gave them the original program's output to compare with."
        )
    if attempt.left_running and not attempt.limit:
        yield "The solution left processes running, which the server ended."
    if attempt.broke:
        yield "pytest stopped with an internal error."
    if ruling.forged:
        yield (
            f"{_tests(len(ruling.forged))} passed in a run whose results the solution seems to have faked, "
            "so those passes do not count."
        )


def about_tests(results: list[dict[str, Any]], ignored: Collection[str]) -> Iterator[str]:
    scored = [test for test in results if f"{test['branch']}/{test['name']}" not in ignored]
    if count := sum(test["status"] == "not_run" and "checkable" not in test["extra"] for test in scored):
        yield f"{_tests(count)} did not run, and so did not pass here."
    if count := sum(test["extra"].get("layout") == "plain" for test in scored):
        yield f"{_tests(count)} had to run beside the solution, where it could alter the results."
    if count := sum(test["extra"].get("checkable") is False for test in scored):
        yield (
            f"{_tests(count)} {'is' if count == 1 else 'are'} left out of the score: the original program "
            f"does not always pass {_them(count)} here."
        )
    if count := sum("passes_without_guard" in test["extra"] for test in scored):
        yield (
            f"{_tests(count)} counted as failed, having passed only beside the solution, where "
            f"results can be faked. The original program passes {_them(count)} both ways."
        )


def _tests(count: int) -> str:
    return "1 test" if count == 1 else f"{count:,} tests"


def _them(count: int) -> str:
    return "it" if count == 1 else "them"


def _listed(paths: Paths) -> str:
    more = paths.count - _NAMED_PATHS
    return ", ".join(path[:200] for path in paths.first[:_NAMED_PATHS]) + (
        f" and {more:,} more" if more > 0 else ""
    )
