import os

import pytest


def missing(reason):
    """Skip a test whose service is absent, except in CI, where a skip would hide a broken set-up."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
