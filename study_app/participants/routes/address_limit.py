"""In-memory address hashes of recent participants, for the per-address rate limit."""

import ctypes
import multiprocessing
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from flask import current_app, request

from study_app.participants.routes.tokens import sign_message

# Indexed by participant ID modulo its length. Each tag is 16 bits of a keyed hash of an address.
type AddressTags = ctypes.Array[ctypes.c_uint16]

TAG_COUNT = 2**18
CONFIG_KEY = "ADDRESS_TAGS"


def create_address_tags() -> AddressTags:
    """Allocate the array in shared memory, so that it can be passed to worker processes."""
    return multiprocessing.RawArray(ctypes.c_uint16, TAG_COUNT)


def _compute_client_tag() -> int:
    """Hash the client's IPv4 address or IPv6 /64 prefix. Never 0, which means unknown."""
    network = ""
    with suppress(ValueError):
        address = ip_address(request.remote_addr or "")
        network = str(address)
        if isinstance(address, IPv6Address):
            # One host can use a whole /64.
            network = str(address.ipv4_mapped or address.packed[:8].hex())
    return int(sign_message(f"address {network}"), 16) % 0xFFFF + 1


def record_client_address(participant_id: int) -> None:
    current_app.config[CONFIG_KEY][participant_id % TAG_COUNT] = _compute_client_tag()


def count_from_client_address(participant_ids: Iterable[int]) -> int:
    tags, client_tag = current_app.config[CONFIG_KEY], _compute_client_tag()
    return sum(tags[participant_id % TAG_COUNT] == client_tag for participant_id in participant_ids)
