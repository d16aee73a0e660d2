"""Settings for the database, files, caches and Celery."""

import os
from dataclasses import dataclass
from typing import Any

import environ

from evaluation.environment import from_environment
from leaderboard.config import SQLITE_FILE
from leaderboard.config.settings.environment import DATA_DIR, deployment
from leaderboard.config.settings.web import STATIC_STORAGE


@dataclass(frozen=True)
class _Pool:
    web_database_connections: int = 48
    """For all the web processes of a host together. PostgreSQL allows 100, and the workers need some."""
    web_processes: int = 0
    """Set by the web server in its own processes. No other process has a pool."""


def _database() -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL")
    database: dict[str, Any] = (
        environ.Env.db_url_config(url)
        if url
        else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / SQLITE_FILE}
    )
    if "sqlite" in database["ENGINE"]:
        # A transaction takes the write lock at its start, so that it waits its turn instead of failing.
        database["OPTIONS"] = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            # Mapped, a thousand scorecards are read without a system call for each page.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA mmap_size=268435456",
        }
    else:
        database["OPTIONS"] = _postgres_options(database.get("OPTIONS", {}))
        pool = from_environment(_Pool)
        if pool.web_processes:
            size = max(2, pool.web_database_connections // pool.web_processes)
            database["OPTIONS"]["pool"] = {
                "min_size": 1,
                "max_size": size,
                "timeout": 5 if size > 8 else 15,  # longer where eight threads may have to take turns
                "max_idle": 60,
                "reconnect_timeout": 2,  # or its pauses would grow to minutes while the database is away
            }
            return database | {"CONN_MAX_AGE": 0, "CONN_HEALTH_CHECKS": True}
    return database | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}


def _postgres_options(given: dict[str, Any]) -> dict[str, Any]:
    """Make both ends drop a connection whose other end has not answered for 30 seconds.

    Otherwise a host that is cut off in a transaction keeps its locks, and stops the others, for hours.
    """
    client = {
        "keepalives_idle": 15,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 30_000,
    }
    server = [f"-c tcp_{name.removeprefix('tcp_')}={value}" for name, value in client.items()]
    options = " ".join([*server, given.get("options", "")]).strip()
    return {"connect_timeout": 5} | client | given | {"options": options}


def _files() -> dict[str, Any]:
    if not deployment.s3_bucket:
        return {"BACKEND": "django.core.files.storage.FileSystemStorage"}
    options = {
        "bucket_name": deployment.s3_bucket,
        "endpoint_url": deployment.s3_endpoint_url or None,
        "max_memory_size": 8 << 20,
    }
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}


def _cache() -> dict[str, Any]:
    if deployment.cache_url:
        return {
            "BACKEND": "leaderboard.config.caches.ForgivingRedisCache",
            "LOCATION": deployment.cache_url,
            "OPTIONS": {"socket_connect_timeout": 2, "socket_timeout": 2},
        }
    return {"BACKEND": "leaderboard.config.caches.ForgivingFileCache", "LOCATION": DATA_DIR / "cache"}


DATABASES = {"default": _database()}
CACHES = {"default": _cache()}
STORAGES = {"default": _files(), "staticfiles": STATIC_STORAGE}
MEDIA_ROOT = DATA_DIR / "files"

# /tmp is often in memory, and an upload may be gigabytes.
SCRATCH_DIR = DATA_DIR / "scratch"
SCRATCH_DIR.mkdir(exist_ok=True)
FILE_UPLOAD_TEMP_DIR = SCRATCH_DIR


_HOUR = 3600


def _every(seconds: float, task: str) -> dict[str, Any]:
    """Calls that piled up while no worker ran are dropped, not caught up with."""
    return {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 300)}}


def _transport_options(url: str) -> dict[str, Any]:
    if url.startswith("sqla+sqlite:"):
        return {"connect_args": {"timeout": 30}}
    return {
        # Otherwise an acknowledgement that fails while Redis is down leaves a busy worker deaf for good.
        # This also turns off redelivery after the visibility timeout, which nothing here needs.
        "ack_emulation": False,
        # A broker that is down must not hold up the request that only wanted to wake a worker.
        "socket_connect_timeout": 2,
        "max_retries": 0,
        "socket_keepalive": True,
    }


CELERY_BROKER_URL = os.environ.get("CELERY_BROKER_URL") or f"sqla+sqlite:///{DATA_DIR / 'broker.sqlite3'}"
CELERY_BROKER_TRANSPORT_OPTIONS = _transport_options(CELERY_BROKER_URL)
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "intake"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # touches only acks_late, which none uses
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULER = "leaderboard.operations.duties:Scheduler"
CELERY_BEAT_SCHEDULE = {
    task: _every(seconds, task)
    for task, seconds in {
        "leaderboard.submitting.upload_worker.resume_uploads": 15,
        "leaderboard.submitting.pointers.fetch_pointers": 15,
        "leaderboard.submitting.registry_worker.run_import": 15,
        "leaderboard.entries.auditing.audit_trajectories": 15,
        "leaderboard.operations.announcements.announce_waiting": 15,
        "leaderboard.submitting.analysis_worker.analyse_attempts": 60,
        "leaderboard.submitting.recounting.recount_usage": 600,
        "evaluation.jobs.tasks.tidy_broker": 600,
        "leaderboard.operations.tasks.clear_leftovers": _HOUR,
    }.items()
}
CELERY_IMPORTS = [
    "leaderboard.operations.duties",
    *(task.rpartition(".")[0] for task in CELERY_BEAT_SCHEDULE),
]
if deployment.registry_import_hours:
    CELERY_BEAT_SCHEDULE["import-registry"] = _every(
        deployment.registry_import_hours * _HOUR, "leaderboard.operations.tasks.import_official_registry"
    )
