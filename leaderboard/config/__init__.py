"""Settings, URLs, and the WSGI and Celery applications."""

SETTINGS_MODULE = "leaderboard.config.settings"
SQLITE_FILE = "leaderboard.sqlite3"
