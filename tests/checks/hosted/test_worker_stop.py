"""A real site's worker gets real signals, while a real agent works in a real cleanroom."""

import csv
import os
import shutil
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import requests

from evaluation.agents.interface import Stop
from evaluation.sandbox.ownership import INSTALLATION_LABEL
from evaluation.suites.practice.runs import example
from leaderboard.operations import supervisor
from tests.support.agent_api import OPUS, OPUS_CALL_COST, AgentApi, fetch_agents
from tests.support.model_api import CALL_COST, KEY, MODEL, ModelApi
from tests.support.services import wait_until
from tests.support.site import Site, descendants

pytestmark = [pytest.mark.drill, pytest.mark.docker, pytest.mark.services]

TASK = "debian__ddate.0000001"
SCRIPT = [
    f"cat > main.c <<'SOURCE'\n{example('c-partial').sources[TASK].read_text()}SOURCE",
    "printf '#!/bin/sh\\ngcc -O2 -o executable main.c\\n' > compile.sh; chmod +x compile.sh",
]
"""Without its last step, the work does not build."""
AGENTS = {"mini-swe-agent": (MODEL, ModelApi, CALL_COST), "claude-code": (OPUS, AgentApi, OPUS_CALL_COST)}
OUTPUT_PRICES = {MODEL: 0.6e-6, OPUS: 75e-6}


class Run:
    """A hosted run whose agent has followed `SCRIPT`, and whose next call is under way."""

    def __init__(self, stack, folder, suite, engine, agent):
        fetch_agents()
        self.model, provider, self.call_cost = AGENTS[agent]
        self.engine, released = engine, threading.Event()
        self.api = stack.enter_context(provider([*SCRIPT, lambda: released.wait() and "true"]))
        stack.callback(released.set)
        settings = {"CLEANROOM_AGENT_ENDPOINTS": self.api.url, "CLEANROOM_JOB_LEASE_SECONDS": "6"}
        settings |= {"CLEANROOM_JOB_RETRY_SECONDS": "0.5", "CLEANROOM_SERVE_INTAKE_SLOTS": "1"}
        self.site = Site(folder, "--no-private-engine", "--no-examples", **settings)
        shutil.copytree(suite.tasks_folder.parent, self.site.data / "suites" / "practice")
        stack.enter_context(self.site).wait_for_log("The sandbox is ready")
        self.headers = {"Authorization": f"Token {self.site.create_team('Stopped')}"}
        order = {"suite": "practice", "tasks": [TASK], "agent": agent, "model": self.model}
        order |= {"endpoint": self.api.url, "api_key": KEY, "budget_usd": 5}
        url = f"{self.site.url}/api/v1/hosted-runs/"
        self.slug = requests.post(url, json=order, headers=self.headers, timeout=120).json()["slug"]
        wait_until(lambda: len(self.api.requests) > len(SCRIPT), "the last call", 240)
        [self.worker] = filter(_is_sandbox_worker, descendants(self.site.process.pid))

    def get(self, path=""):
        return self.site.get(f"/api/v1/entries/{self.slug}/{path}", headers=self.headers)

    @contextmanager
    def slow_saving(self, stop):
        """Call `stop`, and hold the worker in the middle of packing the workspace."""
        label = f"{INSTALLATION_LABEL}={(self.site.data / 'installation-id').read_text().strip()}"
        [cleanroom] = self.engine.containers.list(filters={"label": label})
        assert cleanroom.exec_run(["sh", "-c", "head -c 300M /dev/zero > /workspace/ballast"]).exit_code == 0
        stop()
        packed = "sandboxes/*/hosted-solution.tar.gz"
        wait_until(
            lambda: any(path.stat().st_size for path in self.site.data.glob(packed)), "packing", 120, 0.02
        )
        cleanroom.pause()
        try:
            yield
        finally:
            cleanroom.unpause()

    def check(self, stop, trust):
        wait_until(lambda: not self.get("jobs/").json()["active"], "the work to be tested", 240)
        run, result = self.get("hosted-run/").json(), self.get(f"tasks/{TASK}/").json()["result"]
        assert result["trust"] == trust and result["passed"] > 0
        assert len(self.api.requests) == len(SCRIPT) + 1
        assert (run["cut_short"], run["holds_key"]) == ([{"task": TASK, "reason": stop.sentence}], False)
        estimate = run["spent_usd"] - len(SCRIPT) * self.call_cost
        assert 1000 * OUTPUT_PRICES[self.model] < estimate < 10_000 * OUTPUT_PRICES[self.model]
        table = self.site.get(f"/entries/{self.slug}/results.csv", headers=self.headers)
        rows = csv.DictReader(table.content.decode("utf-8-sig").splitlines())
        [row] = [row for row in rows if row["task"] == TASK]
        assert (float(row["cost_usd"]), row["calls"]) == (pytest.approx(run["spent_usd"], abs=1e-6), "2")


def _is_sandbox_worker(pid):
    with suppress(OSError):
        return b"worker\0sandbox" in Path(f"/proc/{pid}/cmdline").read_bytes()


@pytest.fixture
def start(tmp_path, practice_suite, docker_client):
    with ExitStack() as stack:
        yield lambda agent: Run(stack, tmp_path, practice_suite, docker_client, agent)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_worker_that_is_stopped_saves_the_work(start, agent):
    run = start(agent)
    os.kill(run.worker, signal.SIGTERM)
    run.check(Stop.WORKER_STOPPED, "hosted")


@pytest.mark.parametrize("agent", AGENTS)
def test_the_work_of_a_killed_worker_is_rebuilt_to_its_last_step(start, agent):
    run = start(agent)
    os.kill(run.worker, signal.SIGKILL)
    run.check(Stop.WORKSPACE_LOST, "replayed")


def test_so_is_the_work_of_one_that_is_killed_while_it_saves(start):
    run = start("mini-swe-agent")
    with run.slow_saving(lambda: os.kill(run.worker, signal.SIGTERM)):
        os.kill(run.worker, signal.SIGKILL)
    run.check(Stop.WORKSPACE_LOST, "replayed")


def test_ctrl_c_waits_for_work_that_is_slow_to_save(start):
    run = start("mini-swe-agent")
    serve = run.site.process
    with run.slow_saving(lambda: serve.send_signal(signal.SIGINT)), suppress(subprocess.TimeoutExpired):
        serve.wait(supervisor._GRACE_SECONDS + 2)
    assert serve.wait(120) == 0
    with run.site:
        run.check(Stop.WORKER_STOPPED, "hosted")
