"""The store, the settings and the signed-in visitor, as every page gets them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pipeline.access import Role, Visitor
from pipeline.config import Config
from store.analytics import Analytics
from store.browse import Browser
from store.questions import Questions
from store.store import Store


@dataclass(frozen=True)
class Site:
    """What one server shows, to all of its visitors."""

    store: Store
    config: Config
    config_file: Path | None = None  # for the commands that pages start


@dataclass(frozen=True)
class Visit:
    """One drawing of a page, for one visitor."""

    site: Site
    visitor: Visitor

    @property
    def now(self) -> datetime:
        """Read anew each time: a click can come hours after its page was drawn."""
        return datetime.now(UTC)

    @property
    def store(self) -> Store:
        return self.site.store

    @property
    def config(self) -> Config:
        return self.site.config

    @property
    def name(self) -> str:
        return self.visitor.name

    @property
    def can_decide(self) -> bool:
        """When False, a page must not draw a widget that writes. Streamlit runs no callback of an undrawn one."""
        return self.visitor.role == Role.MAINTAINER

    @property
    def analytics(self) -> Analytics:
        return Analytics(self.store.database)

    @property
    def browser(self) -> Browser:
        return Browser(self.store.database)

    @property
    def questions(self) -> Questions:
        return Questions(self.store.database)
