import os
import signal
import subprocess
import sys
import tarfile
import uuid

import pytest

from evaluation.environment import MIB, BadSetting
from evaluation.sandbox.docker import AGENT, Sandbox
from evaluation.sandbox.errors import Cancelled, EngineUnavailable, LimitExceeded, TaskUnavailable
from evaluation.sandbox.limits import Limits
from evaluation.sandbox.ownership import sweep
from tests.support.shout import Link, pack

docker = pytest.mark.docker
CRASHES = """
import os, signal, sys
from evaluation.sandbox.docker import Sandbox
sandbox = Sandbox(label=sys.argv[2] or None).__enter__()
sandbox.snapshot(sandbox.start(sys.argv[1]).id)
sandbox.create_volume()
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def own_installation(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEANROOM_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("CLEANROOM_INSTALLATION", raising=False)


@pytest.fixture
def container(base_image):
    with Sandbox(Limits(output_bytes=8 * MIB, disk_bytes=16 * MIB)) as sandbox:
        yield sandbox.start(base_image, user=AGENT)


def test_limits_come_from_the_environment_and_cannot_be_switched_off(monkeypatch):
    monkeypatch.setenv("CLEANROOM_SANDBOX_MEMORY_BYTES", "256MiB")
    assert Limits.from_environment().memory_bytes == 256 * MIB
    monkeypatch.setenv("CLEANROOM_SANDBOX_PROCESSES", "0")
    with pytest.raises(BadSetting, match="CLEANROOM_SANDBOX_PROCESSES"):
        Limits.from_environment()


def test_an_engine_that_does_not_answer_is_our_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    with pytest.raises(EngineUnavailable, match="does not answer"), Sandbox():
        pass


@docker
def test_an_unknown_runtime_is_our_failure(docker_client):
    with pytest.raises(EngineUnavailable, match="no runtime 'absent'"), Sandbox(Limits(runtime="absent")):
        pass


@docker
def test_a_command_gets_its_input_and_gives_its_output_and_exit_code(container):
    done = container.run("id -un; wc -c; exit 3", timeout=60, stdin=bytes(3 * MIB))
    assert (done.exit_code, done.text) == (3, f"agent\n{3 * MIB}\n")


@docker
def test_root_has_few_capabilities_and_can_gain_none(container):
    status = container.run(["cat", "/proc/self/status"], timeout=60, user="root").text
    assert "CapBnd:\t00000000000004fb" in status and "NoNewPrivs:\t1" in status


@docker
def test_a_command_that_times_out_ends_with_its_children_but_no_others(container):
    container.run("sleep 400 >/dev/null 2>&1 &", timeout=60)
    assert container.run("sleep 500 & sleep 500", timeout=3).timed_out
    assert container.run("pgrep -u agent -r R,S -a sleep | cut -d' ' -f2-", timeout=60).text == "sleep 400\n"


@docker
def test_long_output_keeps_its_ends_and_endless_output_is_stopped(container):
    done = container.run("seq 100000", timeout=60, keep_bytes=14)
    assert (done.text, done.omitted_bytes) == ("1\n2\n3\n4100000\n", 588_895 - 14)
    with pytest.raises(LimitExceeded, match="8 MiB"):
        container.run("yes", timeout=60)
    assert container.run("echo well", timeout=60).text == "well\n"


@docker
def test_filling_the_disk_ends_the_container(container):
    with pytest.raises(LimitExceeded, match="16 MiB"):
        container.run("fallocate -l 24M big; sleep 50", timeout=60)


@docker
def test_a_workspace_goes_in_and_comes_out_without_what_the_user_cannot_read(container, tmp_path):
    archive = tmp_path / "workspace.tar.gz"
    archive.write_bytes(pack({"a.txt": "a", "link": Link("/etc/passwd")}))
    assert container.put_archive(archive).exit_code == 0
    container.run("echo secret > executable; chmod 111 executable", timeout=60, user="root")
    container.export_workspace(archive)
    with tarfile.open(archive) as exported:
        assert sorted(exported.getnames()) == [".", "./a.txt", "./link"]
        assert exported.getmember("./link").issym()


@docker
def test_a_workspace_that_is_packed_only_in_part_is_the_servers_failure(container, tmp_path, monkeypatch):
    container.run("head -c 60M /dev/urandom > large", timeout=60)
    monkeypatch.setattr("evaluation.sandbox.container._COPY_SECONDS", 0.01)
    with pytest.raises(TaskUnavailable, match="could not finish packing"):
        container.export_workspace(tmp_path / "workspace.tar.gz")


@docker
def test_cancelling_ends_a_command_and_removes_the_container(base_image, docker_client):
    answers = []
    with pytest.raises(Cancelled), Sandbox(should_stop=lambda: bool(answers) and answers.pop(0)) as sandbox:
        container = sandbox.start(base_image)
        answers += [False, False, True]
        container.run("sleep 500", timeout=500)
    assert docker_client.api.containers(all=True, filters={"id": container.id}) == []
    assert not sandbox.scratch.exists()


@docker
@pytest.mark.parametrize("label", ["job/7", ""], ids=["queued", "outside the queue"])
def test_the_sweep_removes_what_a_crash_left_and_spares_the_living(base_image, label):
    crashed = subprocess.run([sys.executable, "-c", CRASHES, base_image, label], env=os.environ, check=False)
    assert crashed.returncode == -signal.SIGKILL
    with Sandbox(label="job/8") as queued, Sandbox() as local:
        living = [queued.start(base_image), local.start(base_image)]
        assert sweep(lambda label: label == "job/8") == 4  # a container, an image, a volume and a folder
        assert sweep(lambda label: label == "job/8") == 0
        assert [container.run("true", timeout=60).exit_code for container in living] == [0, 0]


@docker
def test_the_sweep_leaves_other_installations_alone(container, monkeypatch, tmp_path):
    monkeypatch.setenv("CLEANROOM_DATA_DIR", str(tmp_path / uuid.uuid4().hex))
    assert sweep(lambda label: False) == 0
    assert container.run("true", timeout=60).exit_code == 0


CHURN = """
import os, time
end = time.monotonic() + 3
while time.monotonic() < end:
    for make, names in ((os.mkdir, range(300)), (os.rmdir, range(300))):
        for name in names:
            make(f"/tmp/{name}")
"""


@docker
def test_files_that_vanish_while_the_disk_is_measured_do_no_harm(container):
    assert container.run(["python3", "-c", CHURN], timeout=120).exit_code == 0
    grow = 'head -c 20M /dev/zero > big; while :; do python3 -c "$0"; done'
    with pytest.raises(LimitExceeded, match="grew past"):
        container.run(["sh", "-c", grow, CHURN], timeout=120)


@docker
def test_the_snap_is_refused_by_name(docker_client, monkeypatch):
    snap = docker_client.info() | {"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}
    monkeypatch.setattr(type(docker_client.api), "info", lambda api: snap)
    with pytest.raises(EngineUnavailable, match=r"snap.*no-new-privileges"), Sandbox():
        pass
