#!/usr/bin/env python
"""`python manage.py X` in a checkout is `cleanroom X` when installed."""

import os
import sys
from pathlib import Path

VENV = Path(__file__).resolve().parent / ".venv"

if __name__ == "__main__":
    # So that the command works after `make install` without activating anything.
    if sys.prefix == sys.base_prefix and (python := VENV / "bin" / "python").exists():
        os.execv(python, [str(python), *sys.argv])

    from leaderboard.cli import main

    main()
