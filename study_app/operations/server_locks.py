"""Detects running servers. Each holds a file lock, which is released when its process exits."""

import secrets

from filelock import FileLock, Timeout
from flask import Flask

from study_app.settings import SiteSettings


def is_server_running(settings: SiteSettings) -> bool:
    """Return whether a server is running, and delete stale lock files. Needs the setup lock."""
    has_server = False
    for file in (settings.instance / "servers").glob("*.lock"):
        try:
            FileLock(file, timeout=0).acquire().lock.release()
        except Timeout, PermissionError:
            has_server = True
        else:
            file.unlink(missing_ok=True)
    return has_server


def acquire_server_lock(app: Flask, settings: SiteSettings) -> None:
    """Hold a server lock for the lifetime of `app`."""
    with settings.get_setup_lock():
        is_server_running(settings)
        file = settings.instance / "servers" / f"{secrets.token_hex(8)}.lock"
        file.parent.mkdir(exist_ok=True)
        app.extensions["server_lock"] = FileLock(file, thread_local=False).acquire().lock
        # A restore may have replaced the key since the app read it.
        app.secret_key = settings.read_secret_key()
