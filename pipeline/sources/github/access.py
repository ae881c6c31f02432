"""Where GitHub is, and the token for it. The token is kept in memory alone, and appears in no message."""

import ipaddress
import os
import re
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pipeline.errors import UserError

_GH_SECONDS = 10  # gh may wait for a locked keyring


@dataclass(frozen=True)
class Access:
    url: str
    token: str | None = field(default=None, repr=False)


def find_access() -> Access:
    url = (os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com").rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.port != 0 and not parts.username
    except ValueError:
        valid = False
    if not valid or not parts.hostname:
        raise UserError("GITHUB_API_URL must be a plain address, such as https://api.github.com.")
    named = (os.environ.get(name, "").strip() for name in ("GITHUB_TOKEN", "GH_TOKEN"))
    token = next(filter(None, named), None) or _from_gh(parts.netloc.removeprefix("api."))
    if token and not re.fullmatch(r"[!-~]+", token):
        raise UserError("The GitHub token has a space or another character that no token has.")
    if token and parts.scheme == "http" and not _is_loopback(parts.hostname):
        raise UserError(f"The token would travel to {url} unencrypted. Use https in GITHUB_API_URL.")
    return Access(url, token)


def _from_gh(host: str) -> str | None:
    """The token for this host only, so that one for github.com never goes to another server."""
    try:
        asked = subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_GH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return asked.stdout.strip() or None if asked.returncode == 0 else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
