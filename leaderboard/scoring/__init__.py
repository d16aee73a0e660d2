"""The scoring rule, ranking and statistics."""
