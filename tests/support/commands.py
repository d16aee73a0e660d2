"""Runs `cleanroom` as a user would, in a process of its own."""

import os
import subprocess
import sys

CLEANROOM = [sys.executable, "-m", "leaderboard"]


def site_environment(data_dir, **variables):
    return os.environ | {"CLEANROOM_DATA_DIR": str(data_dir)} | variables


def cleanroom(*arguments, env, check=True):
    done = subprocess.run([*CLEANROOM, *map(str, arguments)], env=env, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done
