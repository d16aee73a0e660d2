"""Joins entries to the queue: what to check, and what to make of each outcome."""
