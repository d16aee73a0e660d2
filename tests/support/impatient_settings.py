"""The real settings, with a broker that would deliver an unacknowledged message again after a second."""

from leaderboard.config.settings import *  # noqa: F403
from leaderboard.config.settings import CELERY_BROKER_TRANSPORT_OPTIONS

CELERY_BROKER_TRANSPORT_OPTIONS["visibility_timeout"] = 1
