"""Suites of tasks: the official catalogue, the practice suite, and an operator's own."""
