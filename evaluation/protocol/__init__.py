"""Builds a solution, runs a task's tests against it, and judges the outcome."""
