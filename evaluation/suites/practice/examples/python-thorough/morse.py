#!/usr/bin/env python3
import getopt
import re
import sys

TABLE = """
    A .-  B -...  C -.-.  D -..  E .  F ..-.  G --.  H ....  I ..  J .---  K -.-  L .-..  M --
    N -.  O ---  P .--.  Q --.-  R .-.  S ...  T -  U ..-  V ...-  W .--  X -..-  Y -.--  Z --..
    0 -----  1 .----  2 ..---  3 ...--  4 ....-  5 .....  6 -....  7 --...  8 ---..  9 ----.
    . .-.-.-  , --..--  : ---...  ? ..--..  ' .----.  - -....-  / -..-.  ( -.--.  ) -.--.-
    " .-..-.  = -...-  + .-.-.
"""
CODES = dict(re.findall(r"(\S) (\S+)", TABLE))
END_OF_WORK = "...-.-"
CHARACTERS = {code: character for character, code in CODES.items()} | {END_OF_WORK: ""}


def encode(text, short):
    codes = [CODES.get(c.upper(), "") for c in text if c.isspace() or c.upper() in CODES]
    for code in [*codes, END_OF_WORK]:
        print(f" {code}" if short else "".join(" dit" if sign == "." else " daw" for sign in code))


def decode(text):
    words = re.split(r"\s{3,}|  ", text.strip())
    print(" ".join("".join(CHARACTERS.get(code, "x") for code in word.split()) for word in words))


def main():
    try:
        options, words = getopt.gnu_getopt(sys.argv[1:], "ds")
    except getopt.GetoptError:
        sys.exit("usage: morse [-ds] [string ...]")
    text = " ".join(words) + " " if words else sys.stdin.read()
    if ("-d", "") in options:
        decode(text)
    else:
        encode(text, short=("-s", "") in options)


main()
