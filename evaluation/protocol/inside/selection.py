"""A pytest plugin that follows the run's schedule: which tests run, and how long a failed one waits."""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

import pytest
from _pytest.junitxml import bin_xml_escape, mangle_test_address
from _pytest.runner import runtestprotocol

SETTINGS: dict[str, str] = {}  # the runner fills this in

_PAUSE_SECONDS = 1.0
_BOTH_PAUSES = 2 * _PAUSE_SECONDS
_ROOM_SECONDS = 0.5
_clock, _sleep = time.monotonic, time.sleep  # a test may replace the module's own


class Selection:
    def __init__(self, schedule: dict[str, Any]) -> None:
        self._only = None if schedule["only"] is None else set(schedule["only"])
        self._skipped, self._spared, self._once = (set(schedule[k]) for k in ("skipped", "spared", "once"))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        stops_early = bool(config.option.maxfail)
        kept = []
        for item in items:
            name = _short_name(item.nodeid, config.option.junitprefix)
            # Under `pytest -x`, an ignored test that fails decides which of the others run.
            if (name in self._skipped and not stops_early) or not (self._only is None or name in self._only):
                continue
            kept.append(item)
            if stops_early and name in self._spared:
                item.add_marker(pytest.mark.xfail(reason="The reference fails this here.", strict=False))
            if (name in self._once or name in self._spared) and hasattr(config.option, "reruns"):
                item.add_marker(pytest.mark.flaky(reruns=0), append=False)
        items[:] = kept

    def pytest_runtest_logstart(self) -> None:
        """Give the runner a moment to end the orphans of a test that filled the process limit."""
        deadline = time.monotonic() + _ROOM_SECONDS
        while "counter" in SETTINGS and _is_crowded() and time.monotonic() < deadline:
            time.sleep(0.01)


class Pauses:
    """Leaves out the official pauses between a failed test's tries, and then probes whether they mattered.

    After the last test and one shared pause, each test that failed without its pauses runs once more. That
    is never recorded, since it is out of order and a fourth try. Unless each fails as it did before, a file
    stays behind which makes the host run the branch again with every pause.
    """

    def __init__(self) -> None:
        self._hurried: dict[Any, str] = {}
        """Each quick test that went without a pause, with the phase in which its last try failed."""
        self._item: Any = None
        self._failed_in = ""
        self._started = self._shared_at = 0.0
        self._is_probing = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if not (yield).excinfo and fixturedef.scope != "function":
            self._shared_at = _clock()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any) -> Any:
        report = (yield).get_result()
        if report.when == "setup":
            self._item, self._failed_in = item, ""
        if report.failed and not item.get_closest_marker("flaky"):  # which names a pause of its own
            self._failed_in = self._failed_in or report.when
        if item in self._hurried:
            self._hurried[item] = self._failed_in

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._failed_in and nodeid == self._item.nodeid:
            if _clock() - self._shared_at < _BOTH_PAUSES or _left_a_process(nodeid):
                _sleep(_PAUSE_SECONDS)  # a probe would not meet the same fixture or process
            elif _clock() - self._started < _BOTH_PAUSES:  # a slower try is its own pause
                self._hurried[self._item] = self._failed_in
        self._started = _clock()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Any:
        yield
        failures = {item: phase for item, phase in self._hurried.items() if phase}
        if not failures:
            return
        # It is written first, so that a probe which hangs or kills pytest costs the solution nothing.
        doubt = Path(f"{SETTINGS['private']}/reports/{os.getpid()}.unpaused")
        doubt.write_text("probing")
        _sleep(_BOTH_PAUSES)
        self._is_probing, items = True, list(failures)
        with contextlib.suppress(Exception):
            session._setupstate.teardown_exact(items[0])  # `pytest -x` leaves fixtures set up
            for item, nextitem in zip(items, [*items[1:], None]):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=nextitem)  # for its time limit
                if self._failed_in != failures[item]:
                    return
            doubt.unlink()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Any:
        return runtestprotocol(item, log=False, nextitem=nextitem) if self._is_probing else None


def _is_crowded() -> bool:
    with contextlib.suppress(OSError), open(SETTINGS["counter"], "rb") as file:
        return int(file.read()) >= float(SETTINGS["crowded"])
    return False


def _left_a_process(node: str) -> bool:
    mark = os.fsencode(f"PYTEST_CURRENT_TEST={node} (")
    for process_id in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{process_id}/environ", "rb") as file:
            if mark in file.read():
                return True
    return False


def _short_name(node: str, prefix: str | None) -> str:
    *classes, test = mangle_test_address(node)
    name = ".".join([*filter(None, [prefix]), *classes, str(bin_xml_escape(test))])
    return name[len("eval.") :] if name.startswith("eval.") else name


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if not getattr(config.option, "xmlpath", None):  # a pytest that a test has started
        return
    with open(SETTINGS["private"] + "/schedule.json", "rb") as file:
        schedule = json.load(file)
    if schedule["keeps_going"]:
        config.option.maxfail = 0
    config.pluginmanager.register(Selection(schedule))
    if schedule["hurried"] and getattr(config.option, "reruns_delay", None) == 0:
        config.pluginmanager.register(Pauses())
