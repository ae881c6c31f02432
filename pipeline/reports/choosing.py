"""Which findings a report holds. The dashboard's lists are filtered by the same code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pipeline.environments.versions import check_request
from pipeline.errors import UserError
from store.browse import Browser, IssueFilter, Order
from store.diagnoses import TorchLayer
from store.findings import Finding, Kind, Verdict
from store.issues import IssueKey
from store.search import LONGEST_SEARCH
from store.store import Store


@dataclass(frozen=True)
class DiagnosisFilter:
    layers: tuple[TorchLayer, ...] = ()
    regressions: bool = False
    expected: bool = False
    duplicates: bool = False

    def admits(self, finding: Finding) -> bool:
        if not (diagnosis := finding.diagnosis):
            return False
        asked_and_held = (
            (self.layers, diagnosis.layer in self.layers),
            (self.regressions, finding.span.introduced_in),
            (self.expected, diagnosis.numerics and diagnosis.numerics.expected),
            (self.duplicates, diagnosis.duplicates),
        )
        return all(holds for asked, holds in asked_and_held if asked)


def choose(
    store: Store,
    *,
    verdicts: Sequence[Verdict] = (),
    kinds: Sequence[Kind] = (),
    issues: Collection[IssueKey] = (),
    labels: Sequence[str] = (),
    fixed_in: str | None = None,
    introduced_in: str | None = None,
    search: str = "",
    diagnosed: DiagnosisFilter | None = None,
) -> list[IssueKey]:
    """The issues whose current finding meets all that is given: first those that ``search`` names, then by number."""
    if len(search) > LONGEST_SEARCH:
        raise UserError(f"--search takes up to {LONGEST_SEARCH:,} characters, and this has {len(search):,}.")
    browser = Browser(store.database)
    chosen = IssueFilter(
        search=_as_utf8(search),
        fixed_in=_release("--fixed-in", fixed_in, browser),
        introduced_in=_release("--introduced-in", introduced_in, browser),
        order=Order.OLDEST,
    )
    keys = [key for key in store.findings.keys(verdicts, kinds) if not issues or key in issues]
    filters = [replace(chosen, label=_as_utf8(label)) for label in labels]
    for narrowing in filters or ([chosen] if search or fixed_in or introduced_in else []):
        kept = set(keys)
        keys = [key for key in browser.current_matches(narrowing) if key in kept]
    if diagnosed and diagnosed != DiagnosisFilter():
        kept = {finding.key for page in store.findings.pages(keys) for finding in page if diagnosed.admits(finding)}
        keys = [key for key in keys if key in kept]
    return keys


def _release(option: str, text: str | None, browser: Browser) -> str:
    if text is None:
        return ""
    release = check_request(text)
    if release == "nightly":
        raise UserError(f"{option} takes a release, such as 2.6, 2.8.0 or latest.")
    return next(reversed(browser.ladder()), release) if release == "latest" else release


def _as_utf8(text: str) -> str:
    """A command line can hold bytes that are no text, which DuckDB refuses."""
    return text.encode(errors="replace").decode()
