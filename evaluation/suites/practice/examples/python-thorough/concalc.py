#!/usr/bin/env python3
"""The standard mode alone: no other bases, complex numbers, calculus or scripts."""

import math
import re
import sys

TOKEN = re.compile(r"\d+\.?\d*(?:e-?\d+)?|a?(?:sin|cos|tan)h?|sqrt|curt|root|abs|log|ln|pi|\S")
FUNCTIONS = {"sqrt": math.sqrt, "curt": lambda x: x ** (1 / 3), "abs": abs, "ln": math.log, "log": math.log10}
RADIANS = {"rad": 1, "deg": math.pi / 180, "gra": math.pi / 200}


class Calculator:
    def __init__(self, text, radians):
        self.tokens = [*TOKEN.findall(text), "end"]
        self.radians = radians

    def accept(self, *tokens):
        return self.tokens.pop(0) if self.tokens[0] in tokens else None

    def sum_until(self, last):
        value = self.product()
        while sign := self.accept("+", "-"):
            value += self.product() * (1 if sign == "+" else -1)
        if not self.accept(last):
            raise ValueError(f"expected {last}")
        return value

    def product(self):
        value = self.power()
        while (sign := self.accept("*", "/", "%")) or self.tokens[0] in ("(", "pi"):
            right = self.power()
            if sign == "/":
                value = value / right if right else value * math.inf
            else:
                value = math.fmod(value, right) if sign == "%" else value * right
        return value

    def power(self):
        value = self.operand()
        while sign := self.accept("^", "root"):
            value = value ** self.operand() if sign == "^" else self.operand() ** (1 / value)
        return value

    def operand(self):
        token = self.tokens.pop(0)
        if token == "(":
            return self.sum_until(")")
        if token == "-":
            return -self.operand()
        if token in FUNCTIONS:
            return FUNCTIONS[token](self.operand())
        if token in ("sin", "cos", "tan"):
            return getattr(math, token)(self.operand() * self.radians)
        if token in ("asin", "acos", "atan"):
            return getattr(math, token)(self.operand()) / self.radians
        if token.endswith("h"):
            return getattr(math, token)(self.operand())
        return math.pi if token == "pi" else float(token)


def main(arguments):
    digits, radians = 16, 1
    while arguments[:1] in (["-o"], ["--output"], ["-a"], ["--angle"]):
        option, value, *arguments = arguments
        if option in ("-o", "--output"):
            digits = int(value)
        else:
            radians = RADIANS[value]
    try:
        print(f"{Calculator(''.join(arguments), radians).sum_until('end'):.{digits}g}")
    except (ValueError, OverflowError):
        print("none")


main(sys.argv[1:])
