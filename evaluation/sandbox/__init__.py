"""Docker, and every limit."""
