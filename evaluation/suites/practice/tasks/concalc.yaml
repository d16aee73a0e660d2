summary: is a scientific calculator for the console
language: cpp
difficulty: medium
package: concalc
binary: usr/bin/concalc
manual: usr/share/man/man1/concalc.1.gz
# Results are exact, or cut short with -o: the last digits of a long double depend on the processor.
branches:
  arithmetic:
    number: "42"
    sum: 1+2
    difference: 10-25
    product: 6*7
    quotient: 7/2
    remainder: 17%5
    power: 2^10
    negative_power: 2^-2
    powers_group_from_the_left: 2^3^2
    products_before_sums: 2+3*4
    differences_from_the_left: 10-3-2
    quotients_from_the_left: 8/2/2
    brackets: (2+3)*4
    nested_brackets: 2*((1+2)*(3+4))
    implied_product: 3(4+5)
    decimals: 1.5*2.25
    exponent: 1.5e3
    large_result: 100000*100000
    huge_result: "1e20"
    division_by_zero: 1/0
    arguments_are_joined: 1 + 2 + 3
    missing_operand: 1+
    unclosed_bracket: (1+2
  functions:
    output_length: -o 4 1/3
    long_option: --output 6 2/3
    square_root: sqrt(144)
    root_without_brackets: sqrt81
    inexact_root: -o 8 sqrt2
    cube_root: -o 8 curt27
    other_root: -o 8 4root16
    absolute_value: abs(-3)
    pi: -o 10 pi
    hyperbolic_sine: -o 8 sinh(1)
    multiple_of_pi: -o 8 2pi
    sine: -o 8 sin(1)
    cosine: -o 8 cos(pi)
    tangent_in_degrees: -o 8 -a deg tan(45)
    sine_in_grades: -o 8 -a gra sin(50)
    arc_tangent: -o 8 atan(1)
    natural_logarithm: -o 8 ln(10)
    logarithm: -o 8 log(1000)
    hexadecimal: -m base -b hex FF+1
    binary: -m base -b bin 101+11
    octal: -m base -b oct 7+1
    bitwise_and: -m base 12&10
    complex_root: -c -o 8 sqrt(-4)
    integral: -o 4 integ(x,0,2)
