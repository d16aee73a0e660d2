#!/usr/bin/env python3
import calendar
import re
import sys
import time

WEEKDAYS = ["Sweetmorn", "Boomtime", "Pungenday", "Prickle-Prickle", "Setting Orange"]
SHORT_WEEKDAYS = ["SM", "BT", "PD", "PP", "SO"]
SEASONS = ["Chaos", "Discord", "Confusion", "Bureaucracy", "The Aftermath"]
SHORT_SEASONS = ["Chs", "Dsc", "Cfn", "Bcy", "Afm"]
HOLYDAYS = {
    5: ["Mungday", "Mojoday", "Syaday", "Zaraday", "Maladay"],
    50: ["Chaoflux", "Discoflux", "Confuflux", "Bureflux", "Afflux"],
}


def ordinal(number):
    suffix = "th" if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def describe(template, day, month, year):
    days_gone = sum(calendar.mdays[:month]) + day - 1
    season, day_of_season = days_gone // 73, days_gone % 73 + 1
    holyday = HOLYDAYS[day_of_season][season] if day_of_season in HOLYDAYS else ""
    if (day, month) == (29, 2):
        template = re.sub(r"%\{.*?%\}", "St. Tib's Day", template)
    if not holyday:
        template = template.partition("%N")[0]
    fields = {
        "A": WEEKDAYS[days_gone % 5],
        "a": SHORT_WEEKDAYS[days_gone % 5],
        "B": SEASONS[season],
        "b": SHORT_SEASONS[season],
        "d": str(day_of_season),
        "e": ordinal(day_of_season),
        "H": holyday,
        "Y": str(year + 1166),
        "n": "\n",
        "t": "\t",
    }
    return re.sub("%(.)", lambda match: fields.get(match[1], ""), template)


def main(arguments):
    template = "%{%A, %B %d%}, %Y YOLD"
    if arguments and arguments[0].startswith("+"):
        template = arguments.pop(0)[1:]
    if len(arguments) not in (0, 3):
        sys.exit("usage: ddate [+format] [day month year]")
    print(describe(template, *map(int, arguments or time.strftime("%d %m %Y").split())))


main(sys.argv[1:])
