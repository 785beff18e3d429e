"""The site's storage paths, database URL and public URL, read from the environment."""

import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from flask import current_app

from analysis.core.errors import InputError, Problem
from analysis.core.staging import write_private_file

UPGRADE_BACKUP_PREFIX = "before-upgrade"
_PUBLIC_URL_PATTERN = re.compile(r"https?://([\w.-]+|\[[0-9a-f]*:[0-9a-f:]+\])(:\d+)?(/[\w.~-]+)*")


@dataclass(frozen=True)
class SiteSettings:
    instance: Path
    database_url: str
    # Base URL for participants, without a trailing slash. If empty, each request's own is used.
    public_url: str = ""

    @classmethod
    def from_environment(cls) -> SiteSettings:
        instance = Path(os.environ.get("SEASONING_INSTANCE") or "instance").resolve()
        # "%" and "?" are special in a database URL.
        database_path = str(instance / "seasoning.db").replace("%", "%25").replace("?", "%3F")
        database_url = os.environ.get("DATABASE_URL") or f"sqlite:///{database_path}"
        public_url = os.environ.get("SEASONING_PUBLIC_URL", "").rstrip("/")
        if public_url and not _PUBLIC_URL_PATTERN.fullmatch(public_url):
            remedy = "Give the full URL, such as https://example.org/listening."
            raise InputError(Problem(f"The public URL {public_url!r} is invalid.", remedy))
        return cls(instance, database_url, public_url)

    def to_environment(self) -> dict[str, str]:
        return {
            "SEASONING_INSTANCE": str(self.instance),
            "DATABASE_URL": self.database_url,
            "SEASONING_PUBLIC_URL": self.public_url,
        }

    @property
    def audio_directory(self) -> Path:
        return self.instance / "audio"

    @property
    def jobs_directory(self) -> Path:
        return self.instance / "jobs"

    @property
    def backup_directory(self) -> Path:
        return self.instance / "backups"

    @property
    def secret_key_file(self) -> Path:
        return self.instance / "secret_key"

    @property
    def uses_https(self) -> bool:
        return self.public_url.startswith("https:")

    def get_setup_lock(self) -> FileLock:
        """Return the lock that keeps servers and commands from starting on the instance."""
        return FileLock(self.instance / "setup.lock")

    def read_secret_key(self) -> str:
        """Return the secret key, creating it on first use. The caller holds the setup lock."""
        if not self.secret_key_file.exists():
            write_private_file(self.secret_key_file, secrets.token_hex(32).encode())
        return self.secret_key_file.read_text(encoding="ascii").strip()


def get_site_settings() -> SiteSettings:
    """Return the settings of the current application context."""
    return current_app.config["SETTINGS"]
