"""What the other settings are worked out from."""

from dataclasses import dataclass
from pathlib import Path

from evaluation.environment import data_dir, from_environment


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


deployment = from_environment(Deployment)

PRODUCTION = deployment.production
SITE_URL = deployment.site_url.rstrip("/")
DATA_DIR = data_dir()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

_package = Path(__file__).resolve().parents[2]
# A wheel has templates/ and static/ inside the package, and a checkout has them beside it.
ASSETS_DIR = _package if (_package / "templates").is_dir() else _package.parent
