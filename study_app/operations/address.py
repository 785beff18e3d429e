"""A site's base URL, parsed from a domain name or a pasted link."""

import ipaddress
import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from analysis.core.errors import InputError, Problem

_LABEL_PATTERN = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_HOST_PATTERN = re.compile(rf"(?=.{{1,253}}$){_LABEL_PATTERN}(\.{_LABEL_PATTERN})*")
_PATH_PATTERN = re.compile(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*")
# Stripped from a link to one of the site's pages, leaving the base URL.
_PAGE_SUFFIX_PATTERN = re.compile(r"/(dashboard(/.*)?|s/[^/]+|healthz)$")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_ADDRESS_REMEDY = "Give a name such as listen.example.org or example.org/listening."


@dataclass(frozen=True)
class SiteAddress:
    scheme: str
    host: str
    # None for the scheme's default port.
    port: int | None
    # Empty, or with a leading slash and no trailing one.
    path: str

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + (f":{self.port}" if self.port else "")

    @property
    def url(self) -> str:
        return self.origin + self.path

    @property
    def is_local(self) -> bool:
        if _is_ip_address(self.host):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host.rpartition(".")[2] == "localhost"


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def parse_address(text: str) -> SiteAddress:
    """Parse `text` as a site's base URL. The default scheme is HTTPS."""
    text = text.strip()
    problem = Problem(f"{text!r} is not a valid site address.", _ADDRESS_REMEDY)
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        input_host, port = (parts.hostname or "").removesuffix("."), parts.port
        host = input_host.encode("idna").decode()
        # The IDNA codec maps some letters, such as ß, to a different domain name.
        is_round_trip = input_host in (host, host.encode().decode("idna"))
    except ValueError as error:
        raise InputError(problem) from error
    is_valid_host = is_round_trip and (_HOST_PATTERN.fullmatch(host) or _is_ip_address(host))
    is_valid_origin = parts.scheme in _DEFAULT_PORTS and "@" not in parts.netloc and port != 0
    if not (text.isprintable() and is_valid_host and is_valid_origin):
        raise InputError(problem)
    path = _PAGE_SUFFIX_PATTERN.sub("", parts.path.rstrip("/"))
    if not _PATH_PATTERN.fullmatch(path):
        remedy = "Use plain letters, digits, hyphens and underscores between the slashes."
        raise InputError(Problem(f"The sub-path {path!r} is invalid.", remedy))
    port = None if port == _DEFAULT_PORTS[parts.scheme] else port
    return SiteAddress(parts.scheme, host, port, path)


def parse_domain(text: str) -> SiteAddress:
    """Parse `text` as an HTTPS address for which Caddy can obtain a certificate."""
    address = parse_address(text)
    is_domain = "." in address.host and not address.host.rpartition(".")[2].isdigit()
    if _is_ip_address(address.host) or not (is_domain or address.is_local):
        message = f"HTTPS needs a full domain name, and {address.host} is not one."
        raise InputError(Problem(message, _ADDRESS_REMEDY))
    if address.port == _DEFAULT_PORTS["http"]:
        raise InputError(Problem("Port 80 is reserved for HTTP.", "Omit the port."))
    return parse_address(replace(address, scheme="https").url)
