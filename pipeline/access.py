"""Where the dashboard may listen, and what each visitor may do there."""

import getpass
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

from pipeline.config.dashboard import DashboardConfig
from pipeline.errors import UserError
from pipeline.textfiles import read_toml

_AUTH_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")


class Role(StrEnum):
    MAINTAINER = "maintainer"
    READER = "reader"
    SIGNED_OUT = "signed_out"
    REFUSED = "refused"


@dataclass(frozen=True)
class Visitor:
    role: Role
    name: str = ""  # whom a maintainer's decisions are recorded under
    why: str = ""  # the visitor is refused


def local_user() -> str:
    """Whom a decision is recorded under when nobody has signed in."""
    return getpass.getuser()


def is_loopback(host: str) -> bool:
    """Names are never resolved: whoever owns one chooses what it resolves to."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def needs_secret(settings: DashboardConfig) -> bool:
    """Without sign-in, only a secret tells whoever started the dashboard from the machine's other users."""
    return is_loopback(settings.address) and not settings.sign_in


def check_exposure(settings: DashboardConfig) -> None:
    """Raises `UserError` unless these settings keep strangers from deciding."""
    if settings.sign_in:
        public_host(settings)
        if not settings.maintainers and not settings.read_only:
            raise UserError("dashboard.sign_in is set, but dashboard.maintainers lists nobody who may sign in.")
    elif not is_loopback(settings.address) and not settings.read_only:
        raise UserError(
            f"Anyone who can reach {settings.address} could post to GitHub in your name. "
            "Set dashboard.sign_in and dashboard.maintainers, or add --read-only."
        )


def public_host(settings: DashboardConfig) -> str | None:
    """The host that the provider sends people back to after they sign in. None without sign-in."""
    if not settings.sign_in:
        return None
    auth = read_toml(Path(settings.sign_in)).get("auth")
    given = auth if isinstance(auth, dict) else {}
    if missing := [key for key in _AUTH_KEYS if not given.get(key)]:
        raise UserError(f"The [auth] table of {settings.sign_in} lacks {', '.join(missing)}.")
    if not (host := host_of(str(given["redirect_uri"]))):
        raise UserError(f"redirect_uri in {settings.sign_in} should look like https://HOST/oauth2callback.")
    return host


def host_of(url: str) -> str:
    """Empty if ``url`` has none."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def admit(settings: DashboardConfig, claims: Mapping[str, object], local_name: str) -> Visitor:
    """Who a visitor is. ``claims`` come from the sign-in provider; without one, the secret has let them in."""
    if not settings.sign_in:
        trusted = is_loopback(settings.address) and not settings.read_only
        return Visitor(Role.MAINTAINER, local_name) if trusted else Visitor(Role.READER)
    if claims.get("is_logged_in") is not True:
        return Visitor(Role.SIGNED_OUT)
    if doubt := _doubt_of_address(settings, claims):
        return Visitor(Role.REFUSED, why=doubt)
    logins = {email.casefold(): login for email, login in settings.maintainers.items()}
    login = logins.get(str(claims.get("email")).casefold())
    if settings.read_only and (login or not logins):
        return Visitor(Role.READER)
    if login:
        return Visitor(Role.MAINTAINER, login)
    return Visitor(Role.REFUSED, why="Your address is not on the list of maintainers.")


def _doubt_of_address(settings: DashboardConfig, claims: Mapping[str, object]) -> str:
    """Some providers let anyone claim any address, and not all of those say so."""
    verified = claims.get("email_verified")
    if verified is None and claims.get("iss") not in settings.trusted_issuers:
        return (
            "Your provider does not say whether it has verified your address. If it always does, whoever runs this "
            f"dashboard can add its issuer to dashboard.trusted_issuers: {claims.get('iss')}"
        )
    return "" if verified in (None, True, "true") else "Your provider has not verified your address."
