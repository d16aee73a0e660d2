import os
from pathlib import Path

import pytest
from django.core.cache import cache

pytest_plugins = ["tests.support.engine", "tests.support.entries"]


@pytest.fixture(scope="session", autouse=True)
def _commands_use_the_real_settings():
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)


@pytest.fixture(autouse=True)
def _empty_cache():
    cache.clear()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The real data in ../shared/data is not beside this checkout.")
    return folder
