"""Lets a worker outlast a restart of the database."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

UNREACHABLE = (OperationalError, InterfaceError)
_PATIENCE_SECONDS = 300


def reconnect() -> None:
    """The thread's next query opens a new connection."""
    if not connection.in_atomic_block:
        connection.close()


def patiently(action: Callable[[], Value]) -> Value:
    """`action` must be safe to repeat: a commit can succeed although its answer is lost."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return action()
        except UNREACHABLE as error:
            if time.monotonic() > deadline or connection.in_atomic_block:
                raise
            logger.warning("Waiting for the database: %s", error)
            reconnect()
            time.sleep(1)
