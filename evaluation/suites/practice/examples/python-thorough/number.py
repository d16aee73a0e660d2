#!/usr/bin/env python3
import getopt
import re
import sys

NAMES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
SMALL = NAMES.split()
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
PREFIXES = ["m", "b", "tr", "quadr", "quint", "sext", "sept", "oct", "non"]
SCALES = ["", "thousand", *(f"{prefix}illion" for prefix in PREFIXES)]


def below_thousand(number):
    hundreds, rest = divmod(number, 100)
    words = [SMALL[hundreds], "hundred"] if hundreds else []
    if rest >= 20:
        words.append(TENS[rest // 10 - 2] + (f"-{SMALL[rest % 10]}" if rest % 10 else ""))
    elif rest:
        words.append(SMALL[rest])
    return " ".join(words)


def groups(number):
    parts = reversed(list(enumerate(reversed(f"{number:,}".split(",")))))
    return [f"{below_thousand(int(part))} {SCALES[scale]}".strip() for scale, part in parts if int(part)]


def denominator(places):
    if places < 3:
        return ["tenth", "hundredth"][places - 1]
    return ["", "ten-", "hundred-"][places % 3] + SCALES[places // 3] + "th"


def spell(text, one_line):
    match = re.fullmatch(r"\s*(-?)(\d*)\.?(\d*)\s*", text)
    if not match:
        sys.exit(f"number: illegal number: {text}")
    whole, fraction = int(match[2] or 0), int(match[3] or 0)
    stop = "" if one_line else "."
    parts = ["minus"] if match[1] else []
    parts += [group + stop for group in groups(whole)]
    if fraction:
        parts += ["and"] if whole else []
        parts += [group + stop for group in groups(fraction)]
        parts.append(denominator(len(match[3])) + ("s." if fraction > 1 else ".") + "\n" * one_line)
    elif not whole:
        parts.append("zero" + stop)
    return (" " if one_line else "\n").join(parts)


def main():
    try:
        options, numbers = getopt.gnu_getopt(sys.argv[1:], "l")
    except getopt.GetoptError:
        sys.exit("usage: number [# ...]")
    print("\n...\n".join(spell(number, bool(options)) for number in numbers or sys.stdin))


main()
