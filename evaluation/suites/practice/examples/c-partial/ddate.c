/* Dates and the common format fields. It knows nothing of holydays. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *weekdays[] = {"Sweetmorn", "Boomtime", "Pungenday", "Prickle-Prickle", "Setting Orange"};
static const char *seasons[] = {"Chaos", "Discord", "Confusion", "Bureaucracy", "The Aftermath"};
static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};

static const char *suffix(int day) {
    static const char *by_digit[] = {"th", "st", "nd", "rd"};
    return day / 10 == 1 || day % 10 > 3 ? "th" : by_digit[day % 10];
}

int main(int argc, char **argv) {
    const char *format = "%{%A, %B %d%}, %Y YOLD";
    if (argc > 1 && argv[1][0] == '+') {
        format = *++argv + 1;
        argc--;
    }
    int day = argc == 4 ? atoi(argv[1]) : 0, month = argc == 4 ? atoi(argv[2]) : 0;
    if (day < 1 || day > 31 || month < 1 || month > 12) {
        fputs("usage: ddate [+format] day month year\n", stderr);
        return 1;
    }
    int gone = days_before[month - 1] + day - 1;
    for (const char *at = format; *at; at++) {
        if (*at != '%' || !at[1]) {
            putchar(*at);
            continue;
        }
        switch (*++at) {
        case 'A': fputs(weekdays[gone % 5], stdout); break;
        case 'B': fputs(seasons[gone / 73], stdout); break;
        case 'd': printf("%d", gone % 73 + 1); break;
        case 'e': printf("%d%s", gone % 73 + 1, suffix(gone % 73 + 1)); break;
        case 'Y': printf("%d", atoi(argv[3]) + 1166); break;
        case 'n': putchar('\n'); break;
        case 't': putchar('\t'); break;
        case '{':
            if (day == 29 && month == 2 && strstr(at, "%}")) {
                fputs("St. Tib's Day", stdout);
                at = strstr(at, "%}") + 1;
            }
        }
    }
    putchar('\n');
    return 0;
}
