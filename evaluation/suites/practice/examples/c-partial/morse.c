#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define END_OF_WORK "...-.-"

static const char characters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,:?'-/()\"=+";
static const char *codes[] = {
    ".-", "-...", "-.-.", "-..", ".", "..-.", "--.", "....", "..", ".---", "-.-", ".-..", "--",
    "-.", "---", ".--.", "--.-", ".-.", "...", "-", "..-", "...-", ".--", "-..-", "-.--", "--..",
    "-----", ".----", "..---", "...--", "....-", ".....", "-....", "--...", "---..", "----.",
    ".-.-.-", "--..--", "---...", "..--..", ".----.", "-....-", "-..-.", "-.--.", "-.--.-",
    ".-..-.", "-...-", ".-.-.",
};
static int short_form;

static void show(const char *code) {
    if (short_form)
        printf(" %s", code);
    else
        for (; *code; code++) fputs(*code == '.' ? " dit" : " daw", stdout);
    putchar('\n');
}

static void encode(int character) {
    const char *found = character ? strchr(characters, toupper(character)) : NULL;
    if (isspace(character))
        show("");
    else if (found)
        show(codes[found - characters]);
}

static void show_character(const char *code) {
    size_t index = 0;
    while (characters[index] && strcmp(codes[index], code)) index++;
    if (strcmp(code, END_OF_WORK)) putchar(characters[index] ? characters[index] : 'x');
}

static void decode(int sign) {
    static char code[16];
    static size_t length, blanks;
    if (!isspace(sign)) {
        if (blanks > 2) putchar(' ');
        if (length < sizeof code - 1) code[length++] = (char)sign;
        blanks = 0;
        return;
    }
    code[length] = '\0';
    if (length) show_character(code);
    length = 0;
    blanks++;
}

int main(int argc, char **argv) {
    void (*take)(int) = encode;
    for (int option; (option = getopt(argc, argv, "ds")) != -1;) {
        if (option == '?') return 1;
        if (option == 'd') take = decode;
        if (option == 's') short_form = 1;
    }
    if (optind == argc)
        for (int next; (next = getchar()) != EOF;) take(next);
    for (int word = optind; word < argc; word++) {
        for (const char *at = argv[word]; *at; at++) take((unsigned char)*at);
        take(' ');
    }
    if (take == encode) {
        show(END_OF_WORK);
    } else {
        decode(' ');
        putchar('\n');
    }
    return 0;
}
