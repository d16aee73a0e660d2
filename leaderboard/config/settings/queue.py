"""Celery. The broker only wakes workers: what is to be done lives in the database."""

import os

from leaderboard.config.settings.environment import DATA_DIR

CELERY_BROKER_URL = os.environ.get("CELERY_BROKER_URL") or f"sqla+sqlite:///{DATA_DIR / 'broker.sqlite3'}"
CELERY_TASK_DEFAULT_QUEUE = "intake"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULE = {
    "resume-intake": {"task": "leaderboard.entries.tasks.resume_intake", "schedule": 15},
}
