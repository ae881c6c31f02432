from datetime import UTC, datetime

from store.checks import Check, Checked
from store.findings import Outcome
from tests.dashboard.conftest import text_of


def test_the_releases_page_shows_the_latest_comparison_as_text(browse, swept):
    broken = Checked(*swept.findings.keys()[0], "<b>bold</b>", "", False, Outcome.PASS, Outcome.BUG, "passes", "boom")
    swept.checks.save(Check("the checkout pytorch", "2.8.0", breaks=(broken,)), datetime.now(UTC))
    app = browse(swept, "releases")
    assert "Against 2.8.0, the checkout pytorch fixes 0 and breaks 1 of 1 proven script." in text_of(app)
    assert "<b>bold</b> passes boom" in text_of(app)
    assert "have not been compared" in text_of(browse(swept, "releases", base="2.6.0", build="2.8.0"))
