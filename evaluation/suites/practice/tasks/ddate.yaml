summary: converts Gregorian dates to the Discordian calendar
repository: bo0ts/ddate
language: c
difficulty: easy
package: ddate
binary: usr/bin/ddate
manual: usr/share/man/man1/ddate.1.gz
branches:
  dates:
    first_day_of_year: 1 1 2001
    second_day_of_week: 2 1 2001
    third_day_of_week: 3 1 2001
    fourth_day_of_week: 4 1 2001
    fifth_day_of_week: 5 1 2001
    week_starts_again: 6 1 2001
    last_day_of_chaos: 14 3 2001
    first_day_of_discord: 15 3 2001
    last_day_of_discord: 26 5 2001
    first_day_of_confusion: 27 5 2001
    first_day_of_bureaucracy: 8 8 2001
    first_day_of_aftermath: 20 10 2001
    last_day_of_year: 31 12 2001
    eve_of_leap_day: 28 2 1996
    leap_day: 29 2 1996
    day_after_leap_day: 1 3 1996
    last_day_of_leap_year: 31 12 1996
    leap_century: 29 2 2000
    common_century: 1 3 1900
    distant_past: 15 6 1066
    distant_future: 4 7 8000
    leading_zeros: 09 08 2010
  formats:
    weekday: +%A 26 9 1995
    short_weekday: +%a 26 9 1995
    short_first_weekday: +%a 1 1 1995
    season: +%B 26 9 1995
    short_season: +%b 26 9 1995
    short_last_season: +%b 25 12 1995
    day: +%d 26 9 1995
    year: +%Y 26 9 1995
    ordinal_first: +%e 1 1 1995
    ordinal_second: +%e 2 1 1995
    ordinal_third: +%e 23 1 1995
    ordinal_eleventh: +%e 11 1 1995
    ordinal_twelfth: +%e 12 1 1995
    apostle_holyday: +%H 5 1 1995
    season_holyday: +%H 26 9 1995
    late_holyday: +%H 24 10 1995
    rest_shown_on_holyday: "'+%d%N is %H' 19 2 1995"
    rest_hidden_on_other_days: "'+%d%N is %H' 20 2 1995"
    newline_and_tab: +%A%n%t%B 1 4 2020
    leap_day_replaces_braces: "'+It is %{%A the %e%} in %Y' 29 2 2020"
    braces_on_other_days: "'+It is %{%A the %e%} in %Y' 28 2 2020"
    plain_text: "'+Hail Eris' 1 1 2020"
