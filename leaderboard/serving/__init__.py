"""`serve`, and the commands that prepare and use the sandbox."""
