"""A pytest plugin: the Docker engine, the base image and the prepared practice suite."""

import docker
import pytest

from evaluation.sandbox.engine_host import cache_dir
from evaluation.suites.practice.base import ensure_base_image
from evaluation.suites.practice.prepare import prepare
from tests.support.needs import missing


@pytest.fixture(scope="session")
def docker_client():
    try:
        client = docker.from_env(timeout=300)
        client.ping()
    except (docker.errors.DockerException, OSError):
        missing("No Docker engine answers. `make test` starts one where it can.")
    yield client
    client.close()


@pytest.fixture(scope="session")
def base_image(docker_client):
    """The name of an image with Python, pytest, gcc, make, git and the user `agent`."""
    return ensure_base_image(docker_client)


@pytest.fixture(scope="session")
def practice_suite(docker_client):
    """The practice suite, ready to run. Its folder is shared and kept between runs: only read it."""
    return prepare(cache_dir() / "practice-for-tests", docker_client)
