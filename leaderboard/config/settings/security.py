"""The secret key, hosts, TLS and mail."""

import secrets
from urllib.parse import urlsplit

import environ

from evaluation.environment import remembered
from leaderboard.config.settings.environment import PRODUCTION, SITE_URL, deployment

SECRET_KEY = deployment.secret_key or remembered("secret-key", secrets.token_urlsafe(50))
SECRET_KEY_FALLBACKS = list(deployment.old_secret_keys)

_site_host = urlsplit(SITE_URL).hostname
ALLOWED_HOSTS = [*deployment.allowed_hosts, *([_site_host] if _site_host else [])]
# In production too, where a container checks its own health.
ALLOWED_HOSTS += ["localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL else []

CLEANROOM_PROXY_COUNT = deployment.proxy_count
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if deployment.proxy_count else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PRODUCTION
SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if PRODUCTION else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = PRODUCTION

_mail = environ.Env.email_url_config(deployment.email_url or "consolemail://")
EMAIL_BACKEND = _mail["EMAIL_BACKEND"]
EMAIL_FILE_PATH = "/" + _mail["EMAIL_FILE_PATH"].lstrip("/")
EMAIL_HOST = _mail["EMAIL_HOST"] or "localhost"
EMAIL_PORT = _mail["EMAIL_PORT"] or 25
EMAIL_HOST_USER = _mail["EMAIL_HOST_USER"] or ""
EMAIL_HOST_PASSWORD = _mail["EMAIL_HOST_PASSWORD"] or ""
EMAIL_USE_TLS = _mail.get("EMAIL_USE_TLS", False)
EMAIL_USE_SSL = _mail.get("EMAIL_USE_SSL", False)
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = deployment.email_from or f"Cleanroom Leaderboard <noreply@{_site_host or 'localhost'}>"
