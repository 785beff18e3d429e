"""Signatures that bind a form, an audio URL or a receipt to one session or page.

Form signatures never expire, since participants take long breaks, and need no Referer header.
"""

import hashlib
import hmac

from flask import current_app
from itsdangerous import BadData, URLSafeTimedSerializer

from study_app.pages.base import Page
from study_app.schema.participant import Participant

MAX_PARTICIPANT_ID = 2**31 - 1


def sign_message(message: str) -> str:
    secret = str(current_app.secret_key).encode()[:64]
    return hashlib.blake2b(message.encode(), key=secret, digest_size=16).hexdigest()


def is_matching_token(token: str, expected: str) -> bool:
    return hmac.compare_digest(token.encode(), expected.encode())


def create_csrf_token(key: str) -> str:
    return sign_message(f"csrf {key}")


def create_page_token(page: Page, participant: Participant) -> str:
    """Return a token that is unique to the participant, page and attempt, and reveals none."""
    index, attempt = participant.page_ids.index(page.id), page.type.get_attempt_index(participant)
    return sign_message(f"page {participant.key} {participant.seed} {index} {attempt}")


def toggle_id_mask(value: int, token: str) -> int:
    """Mask a participant's row ID for an audio URL, or unmask it.

    The row ID or the export code would link a guessed recruiter ID to a row of the export.
    """
    return value ^ (int(sign_message(f"mask {token}"), 16) & MAX_PARTICIPANT_ID)


def _create_receipt_serializer(key: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(str(current_app.secret_key), salt=f"withdrawal {key}")


def create_withdrawal_receipt(key: str, participant_id: int) -> str:
    return _create_receipt_serializer(key).dumps(participant_id)


def read_withdrawal_receipt(key: str, receipt: str, max_age_seconds: int | None) -> int | None:
    """Return the participant's row ID, or None if `receipt` is expired or not signed for `key`."""
    try:
        return int(_create_receipt_serializer(key).loads(receipt, max_age_seconds))
    except BadData:
        return None
