#!/usr/bin/env python3
"""The default format alone, with no thought for leap years."""

import datetime
import sys

WEEKDAYS = ["Sweetmorn", "Boomtime", "Pungenday", "Prickle-Prickle", "Setting Orange"]
SEASONS = ["Chaos", "Discord", "Confusion", "Bureaucracy", "Aftermath"]

day, month, year = map(int, sys.argv[-3:])
gone = datetime.date(year, month, day).timetuple().tm_yday - 1
print(f"{WEEKDAYS[gone % 5]}, {SEASONS[gone // 73]} {gone % 73 + 1}, {year + 1166} YOLD")
