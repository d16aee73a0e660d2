#!/usr/bin/env python3
"""Five commands, on lines split at every comma."""

import sys
from pathlib import Path

command, *arguments, name = sys.argv[1:]
rows = [line.split(",") for line in Path(name).read_text().splitlines()]
if command == "col":
    rows = [[row[int(column) - 1] for column in arguments[0].split(",")] for row in rows]
elif command == "head":
    rows = rows[: int(arguments[0])]
elif command == "drop":
    rows = rows[int(arguments[0]) :]
elif command == "height":
    rows = [[str(len(rows))]]
elif command != "cat":
    sys.exit(f"csvtool: unknown command {command}")
for row in rows:
    print(",".join(row))
