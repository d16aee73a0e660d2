"""The `cleanroom` command."""

import os
import sys
from importlib import import_module

from evaluation.environment import BadSetting
from leaderboard.config import SETTINGS_MODULE

# These start without Django, so they are quick and need no database.
_STANDALONE = {"score": "leaderboard.score_command", "submit": "leaderboard.client.command"}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS_MODULE)
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    try:
        if command in ("--version", "version"):
            from importlib.metadata import version  # slow to import

            print(version("cleanroom-leaderboard"))
        elif command in _STANDALONE:
            sys.exit(import_module(_STANDALONE[command]).main(sys.argv[2:]))
        else:
            from django.core.management import execute_from_command_line

            execute_from_command_line(sys.argv)
    except BadSetting as error:
        sys.exit(str(error))
