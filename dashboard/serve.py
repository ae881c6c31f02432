"""The server process, which `torchscrub dashboard` starts with a store, settings as JSON, and maybe a config file."""

import gc
import json
import secrets
import sys
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from dashboard import app
from dashboard.guard import Guard
from dashboard.secret import PARAMETER, SecretCheck
from dashboard.visit import Site
from pipeline.access import check_exposure, needs_secret, public_host
from pipeline.config import load_config
from pipeline.config.dashboard import DashboardConfig
from pipeline.stats import date_releases
from store.store import Store

_OBJECTS_PER_COLLECTION = 50_000
# Given as flags, these win over the user's own Streamlit settings.
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "logger.hideWelcomeMessage": True,  # to print it, Streamlit looks up this machine's public address
    "logger.level": "warning",
    "global.developmentMode": False,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "runner.fastReruns": False,  # a second click must not cut a decision short
    "client.toolbarMode": "viewer",
    "client.showErrorLinks": "false",
    "theme.baseFontSize": 15,
    "theme.paddingTop": "0.5rem",
    "theme.paddingBottom": "3rem",
    "theme.headingFontSizes": ["1.75rem", "1.3rem", "1.1rem"],
    "theme.metricValueFontSize": "1.9rem",
    "theme.linkUnderline": False,
    "theme.light.primaryColor": "#0072B2",
    "theme.light.linkColor": "#0066A1",
    "theme.dark.primaryColor": "#1F7FBA",
    "theme.dark.linkColor": "#6DBEF0",
}


def options(settings: DashboardConfig) -> dict[str, Any]:
    sign_in = {"secrets.files": [str(Path(settings.sign_in).expanduser().absolute())]} if settings.sign_in else {}
    return {**_OPTIONS, **sign_in, "server.address": settings.address, "server.port": settings.port}


def serve(site: Site) -> None:
    settings = site.config.dashboard
    check_exposure(settings)
    date_releases(site.store)
    middleware = [Middleware(Guard, address=settings.address, public_host=public_host(settings))]
    host = f"[{settings.address}]" if ":" in settings.address else settings.address
    link = f"http://{host}:{settings.port}"
    if needs_secret(settings):
        # Made in this process, so that it is in no command line and no environment variable.
        secret = secrets.token_urlsafe(32)
        middleware.append(Middleware(SecretCheck, secret=secret, port=settings.port))
        link += f"/?{PARAMETER}={secret}"
    which = "read-only dashboard" if settings.read_only else "dashboard"
    print(f"The {which} is at {link}\nCtrl-C stops it.", file=sys.stderr, flush=True)

    def draw() -> None:
        app.draw(site)

    # A page makes a record for each of thousands of issues, and each collection would go through all that is imported.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    st.App(draw, middleware=middleware).run(config=options(settings))


if __name__ == "__main__":
    folder, given, *files = sys.argv[1:]
    file = Path(files[0]) if files else None
    config = load_config(file, dashboard=json.loads(given))
    serve(Site(Store(folder, untouched=config.dashboard.read_only), config, file))
