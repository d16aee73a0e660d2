"""Suites, entries and their results: intake, scoring and standings."""
