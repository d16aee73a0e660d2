"""Runs `cleanroom` as a user would, in a process of its own."""

import subprocess

from tests.support.site import CLEANROOM


def cleanroom(*arguments, env, check=True):
    done = subprocess.run([*CLEANROOM, *map(str, arguments)], env=env, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done
