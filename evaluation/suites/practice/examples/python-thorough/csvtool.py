#!/usr/bin/env python3
"""Every command but call, pastecol and replace."""

import csv
import getopt
import re
import sys
from itertools import zip_longest
from pathlib import Path

OPTIONS, (COMMAND, *ARGUMENTS) = getopt.getopt(sys.argv[1:], "t:u:z")
SETTINGS = {name: {"TAB": "\t", "COMMA": ","}.get(value, value) for name, value in OPTIONS}
FIRST = 0 if "-z" in SETTINGS else 1


def read(*names):
    lines = []
    for name in names:
        lines += (sys.stdin.read() if name == "-" else Path(name).read_text()).splitlines(keepends=True)
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=SETTINGS.get("-t", ","))]


def width(rows):
    return max(map(len, rows), default=0)


def fit(rows, columns):
    return [(row + [""] * columns)[:columns] for row in rows]


def pick(row, specification):
    cells = []
    for part in specification.split(","):
        start, dash, end = part.partition("-")
        stop = (int(end) - FIRST + 1 if end else len(row)) if dash else int(start) - FIRST + 1
        cells += fit([row], stop)[0][int(start) - FIRST :]
    return cells


def named_columns(names, *files):
    rows = read(*files)
    columns = [rows[0].index(name) for name in names.split(",")]
    return [[row[column] for column in columns] for row in fit(rows, width(rows))]


def block(*arguments):
    top, left, height, columns = map(int, arguments[:4])
    return [row[left - FIRST :][:columns] for row in read(*arguments[4:])[top - FIRST :][:height]]


def join(keys, values, *files):
    tables = [{tuple(pick(row, keys)): pick(row, values) for row in read(file)} for file in files]
    every_key = sorted(set().union(*tables))
    return [[*key, *(cell for table in tables for cell in table.get(key, [""]))] for key in every_key]


def trim(sides, *files):
    rows = read(*files)
    while "t" in sides and rows and not any(rows[0]):
        rows.pop(0)
    while "b" in sides and rows and not any(rows[-1]):
        rows.pop()
    while "l" in sides and any(rows) and not any(row[0] for row in rows if row):
        rows = [row[1:] for row in rows]
    for row in rows:
        while "r" in sides and row and not row[-1]:
            row.pop()
    return rows


def fill(template, row):
    template = template.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r")
    return re.sub(
        r"%%|%\((\d+)\)|%(\d+)", lambda m: pick(row, m[m.lastindex])[0] if m.lastindex else "%", template
    )


def readable(*files):
    rows = read(*files)
    widths = [width(column) for column in zip_longest(*rows, fillvalue="")]
    return "".join(" ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


COMMANDS = {
    "cat": read,
    "col": lambda columns, *files: [pick(row, columns) for row in read(*files)],
    "drop": lambda count, *files: read(*files)[int(count) :],
    "format": lambda template, *files: "".join(fill(template, row) for row in read(*files)),
    "head": lambda count, *files: read(*files)[: int(count)],
    "height": lambda *files: f"{len(read(*files))}\n",
    "join": join,
    "namedcol": named_columns,
    "paste": lambda *files: [
        [c for r in rows for c in r] for rows in zip_longest(*map(read, files), fillvalue=[])
    ],
    "readable": readable,
    "setcolumns": lambda count, *files: fit(read(*files), int(count)),
    "setrows": lambda count, *files: (read(*files) + [[]] * int(count))[: int(count)],
    "square": lambda *files: fit(rows := read(*files), width(rows)),
    "sub": block,
    "transpose": lambda *files: zip_longest(*read(*files), fillvalue=""),
    "trim": trim,
    "width": lambda *files: f"{width(read(*files))}\n",
}
COMMANDS["take"] = COMMANDS["head"]

try:
    result = COMMANDS[COMMAND](*ARGUMENTS)
except (KeyError, OSError, ValueError) as error:
    print(f"csvtool: {error}", file=sys.stderr)
    sys.exit(2)
if isinstance(result, str):
    sys.stdout.write(result)
else:
    csv.writer(sys.stdout, delimiter=SETTINGS.get("-u", ","), lineterminator="\n").writerows(result)
