"""Failures that are ours, not the solution's. They are retried, and never scored."""


class SandboxUnavailable(Exception):
    """The work cannot be done now. The message says why, in words for a team or an operator."""


class EngineUnavailable(SandboxUnavailable):
    """No Docker engine answers, or it failed in mid-run."""


class TaskUnavailable(SandboxUnavailable):
    """A task's image or test archives are not on this host."""


class Cancelled(Exception):
    """The caller asked for the work to stop."""
