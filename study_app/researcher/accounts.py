"""Researcher accounts and login rate limits."""

import re
import secrets
import time
from functools import cache

from sqlalchemy import delete, func, insert, select, update
from werkzeug.security import check_password_hash, generate_password_hash

from analysis.core.errors import InputError, Problem
from study_app.database import begin_write_transaction, open_connection
from study_app.deletions import hash_name, record_deletion
from study_app.models import accounts, login_attempts

MIN_PASSWORD_LENGTH = 10
MAX_FAILURES_PER_ACCOUNT, LOCKOUT_SECONDS = 5, 15 * 60
# Across all accounts, so that password hashing cannot starve participants of CPU.
MAX_FAILURES_PER_MINUTE = 60


class LoginRateLimitError(Exception):
    pass


def normalize_account_name(name: str) -> str:
    return name.strip().lower().replace("\0", "")


def hash_account_name(name: str) -> str:
    """Hash `name` for the attempts table, since it may be a password typed in the wrong field."""
    return hash_name(normalize_account_name(name))


def set_password(name: str, password: str) -> None:
    """Create the account `name`, or replace its password and end its sessions and lockout."""
    name = normalize_account_name(name)
    if not re.fullmatch(r"[\w.@+-]{1,100}", name):
        remedy = "Use letters, digits and . @ + - without spaces."
        raise InputError(Problem(f"{name!r} is not a valid account name.", remedy))
    if len(password) < MIN_PASSWORD_LENGTH:
        remedy = f"Use at least {MIN_PASSWORD_LENGTH} characters."
        raise InputError(Problem("The password is too short.", remedy))
    row = {"password_hash": generate_password_hash(password), "session_key": secrets.token_hex(16)}
    with begin_write_transaction() as connection:
        connection.execute(delete(accounts).where(accounts.c.name == name))
        connection.execute(insert(accounts), row | {"name": name})
        is_account_attempt = login_attempts.c.name_checksum.startswith(hash_account_name(name))
        connection.execute(delete(login_attempts).where(is_account_attempt))


def remove_account(name: str) -> None:
    name = normalize_account_name(name)
    with begin_write_transaction() as connection:
        if not connection.execute(delete(accounts).filter_by(name=name)).rowcount:
            raise InputError(Problem(f"There is no account called {name!r}."))
        record_deletion(connection, "account", name)


def list_account_names() -> list[str]:
    with open_connection() as connection:
        return list(connection.scalars(select(accounts.c.name).order_by(accounts.c.name)))


def find_account_name(session_key: str) -> str | None:
    with open_connection() as connection:
        return connection.scalar(select(accounts.c.name).filter_by(session_key=session_key))


def end_sessions(name: str) -> None:
    with begin_write_transaction() as connection:
        values = {"session_key": secrets.token_hex(16)}
        connection.execute(update(accounts).where(accounts.c.name == name), values)


@cache
def _get_dummy_hash() -> str:
    return generate_password_hash(secrets.token_hex())


def check_login(name: str, password: str, browser_id: str | None) -> str | None:
    """Return the session key if `password` is correct. Unknown names behave like existing ones.

    A browser that has logged in to the account before has a `browser_id`. Its attempts are
    counted separately, so other browsers cannot lock it out. Raises LoginRateLimitError.
    """
    name, now, attempt = normalize_account_name(name), time.time(), login_attempts.c
    limit_key = hash_account_name(name) + (f":{browser_id}" if browser_id else "")
    has_limit_key = attempt.name_checksum == limit_key
    has_browser_id = attempt.name_checksum.contains(":")
    is_recent = (attempt.at > now - 60) & (has_browser_id if browser_id else ~has_browser_id)
    # Record the attempt before verifying it, so that concurrent attempts all count.
    with begin_write_transaction() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("LOCK TABLE login_attempt IN EXCLUSIVE MODE")
        connection.execute(delete(login_attempts).where(attempt.at < now - LOCKOUT_SECONDS))
        count_query = select(func.count().filter(has_limit_key), func.count().filter(is_recent))
        failure_count, recent_count = connection.execute(count_query).one()
        if failure_count >= MAX_FAILURES_PER_ACCOUNT or recent_count >= MAX_FAILURES_PER_MINUTE:
            raise LoginRateLimitError
        connection.execute(insert(login_attempts), {"name_checksum": limit_key, "at": now})
        account = connection.execute(select(accounts).filter_by(name=name)).first()
    password_hash = account.password_hash if account else _get_dummy_hash()
    if not (check_password_hash(password_hash, password) and account):
        return None
    with begin_write_transaction() as connection:
        connection.execute(delete(login_attempts).where(has_limit_key))
    return account.session_key
