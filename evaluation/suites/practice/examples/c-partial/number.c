/* Whole numbers that fit in 64 bits, given as arguments. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *small[] = {
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
};
static const char *tens[] = {"twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"};
static const char *scales[] = {"", " thousand", " million", " billion", " trillion", " quadrillion", " quintillion"};
static int one_line;

static void below_thousand(int number) {
    int rest = number % 100;
    if (number >= 100) printf("%s hundred%s", small[number / 100], rest ? " " : "");
    if (rest >= 20)
        printf("%s%s%s", tens[rest / 10 - 2], rest % 10 ? "-" : "", rest % 10 ? small[rest % 10] : "");
    else if (rest || !number)
        fputs(small[rest], stdout);
}

static void spell(unsigned long long number, int scale) {
    if (number >= 1000) {
        spell(number / 1000, scale + 1);
        if (number % 1000 == 0) return;
        fputs(one_line ? " " : ".\n", stdout);
    }
    below_thousand((int)(number % 1000));
    fputs(scales[scale], stdout);
}

int main(int argc, char **argv) {
    for (int option; (option = getopt(argc, argv, "l")) != -1; one_line = 1)
        if (option == '?') return 1;
    for (int word = optind; word < argc; word++) {
        int negative = argv[word][0] == '-';
        char *end;
        unsigned long long number = strtoull(argv[word] + negative, &end, 10);
        if (*end) {
            fprintf(stderr, "number: illegal number: %s\n", argv[word]);
            return 1;
        }
        if (word > optind) puts("...");
        if (negative) fputs(one_line ? "minus " : "minus\n", stdout);
        spell(number, 0);
        puts(one_line ? "" : ".");
    }
    return 0;
}
