#!/usr/bin/env python3
"""One number below a hundred."""

import sys

NAMES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
SMALL = NAMES.split()
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]

number = int(sys.argv[1])
if number < 20:
    print(f"{SMALL[number]}.")
else:
    print(f"{TENS[number // 10 - 2]}-{SMALL[number % 10]}.")
