"""What the other settings are worked out from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evaluation.environment import BadSetting, data_dir, from_environment


@dataclass(frozen=True)
class Deployment:
    production: bool = False
    debug: bool = False
    site_url: str = ""
    allowed_hosts: tuple[str, ...] = ()
    secret_key: str = ""
    old_secret_keys: tuple[str, ...] = ()
    proxy_count: int = 0
    cache_url: str = ""
    email_url: str = ""
    email_from: str = ""
    s3_bucket: str = ""
    s3_endpoint_url: str = ""
    log_level: str = "INFO"
    metrics_token: str = ""
    registry_import_hours: float = 0.0
    registry_source: str = "https://github.com/ProgramBench/submissions"

    def unsafe_for_production(self, variables: Mapping[str, str]) -> list[str]:
        redis = ("redis://", "rediss://")
        rules = {
            "CLEANROOM_DEBUG must be off.": not self.debug,
            "CLEANROOM_SECRET_KEY must be 50 or more random characters.": (
                len(self.secret_key) >= 50 and len(set(self.secret_key)) >= 10
            ),
            "CLEANROOM_SITE_URL must be the site's https:// address.": self.site_url.startswith("https://"),
            "CLEANROOM_ALLOWED_HOSTS must not hold *.": "*" not in self.allowed_hosts,
            "CLEANROOM_PROXY_COUNT must count the proxies in front of the site, which give it TLS.": (
                self.proxy_count > 0
            ),
            "DATABASE_URL must name a PostgreSQL database.": (
                variables.get("DATABASE_URL", "").startswith(("postgres://", "postgresql://"))
            ),
            "CELERY_BROKER_URL must name a Redis server.": (
                variables.get("CELERY_BROKER_URL", "").startswith(redis)
            ),
            "CLEANROOM_CACHE_URL must name a Redis server.": self.cache_url.startswith(redis),
            "CLEANROOM_EMAIL_URL must name a mail server, or nobody could confirm an account.": (
                self.email_url.startswith("smtp")
            ),
        }
        return [rule for rule, holds in rules.items() if not holds]


deployment = from_environment(Deployment)
if deployment.production and (unsafe := deployment.unsafe_for_production(os.environ)):
    raise BadSetting("Production will not start with these settings:\n- " + "\n- ".join(unsafe))

PRODUCTION = deployment.production
SITE_URL = deployment.site_url.rstrip("/")
DATA_DIR = data_dir()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

_package = Path(__file__).resolve().parents[2]
# A wheel has templates/ and static/ inside the package, and a checkout has them beside it.
ASSETS_DIR = _package if (_package / "templates").is_dir() else _package.parent
