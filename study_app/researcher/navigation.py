"""Dashboard URLs that come from the client, validated before a link or redirect uses them."""

import re
from urllib.parse import urlsplit

from flask import request, url_for

_MAX_URL_LENGTH = 500


def get_home_url() -> str:
    return url_for("dashboard.studies.show_studies")


def validate_page_url(url: str) -> str | None:
    """Return `url` if it is the path, with any query, of a dashboard page."""
    pattern = rf"{re.escape(get_home_url())}([\w-]+/)*[\w.-]*(\?[\w=&%+.-]*)?"
    is_valid = len(url) <= _MAX_URL_LENGTH and re.fullmatch(pattern, url, re.ASCII)
    return url.removesuffix("?") if is_valid else None


def get_current_url() -> str | None:
    return validate_page_url(request.script_root + request.full_path)


def get_referring_url() -> str:
    """Return the referring dashboard URL or, without a valid Referer, the study's URL."""
    path_and_query = re.sub(r"^https?://[^/]*", "", request.referrer or "")
    url = validate_page_url(path_and_query)
    if url and urlsplit(url).path != url_for("dashboard.login.log_in"):
        return url
    slug = (request.view_args or {}).get("slug")
    return url_for("dashboard.studies.show_study", slug=slug) if slug else get_home_url()


def is_live_refresh() -> bool:
    """Return whether dashboard.js made this request in the background."""
    return "X-Live-Refresh" in request.headers
