"""Verdicts on URLs. Nothing is fetched."""

import socket
from contextlib import nullcontext
from unittest import mock

from . import Value, entry, probe


@probe
def safe_urls(urls: list[str], resolver_up: bool = True) -> Value:
    """Sorts URLs into `safe` and `unsafe`. With `resolver_up` false, every look-up fails."""
    is_safe = entry("tools.url_safety", "is_safe_url")
    outage = mock.patch("socket.getaddrinfo", side_effect=socket.gaierror(socket.EAI_AGAIN, "down"))
    with nullcontext() if resolver_up else outage:
        safe = [url for url in urls if is_safe(url)]
    return {"safe": safe, "unsafe": [url for url in urls if url not in safe]}


@probe
def blocked_urls(urls: list[str]) -> Value:
    """Sorts URLs into `blocked` and `allowed` by the website blocklist."""
    check = entry("tools.website_policy", "check_website_access")
    blocked = [url for url in urls if check(url)]
    return {"blocked": blocked, "allowed": [url for url in urls if url not in blocked]}
