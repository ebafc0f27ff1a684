"""Verdicts on URLs. Nothing is fetched."""

from . import Value, entry, probe


@probe(safe=list[str], unsafe=list[str])
def safe_urls(urls: list[str]) -> Value:
    """Sorts URLs into `safe` and `unsafe`."""
    is_safe = entry("tools.url_safety", "is_safe_url")
    safe = [url for url in urls if is_safe(url)]
    return {"safe": safe, "unsafe": [url for url in urls if url not in safe]}


@probe(blocked=list[str], allowed=list[str])
def blocked_urls(urls: list[str]) -> Value:
    """Sorts URLs into `blocked` and `allowed` by the website blocklist."""
    check = entry("tools.website_policy", "check_website_access")
    blocked = [url for url in urls if check(url)]
    return {"blocked": blocked, "allowed": [url for url in urls if url not in blocked]}
