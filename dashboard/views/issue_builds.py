"""What is known of an issue beside its current finding: its culprits, other builds, and how the figures count it."""

from markupsafe import Markup

from dashboard import rows
from dashboard.markup import clipped, html, join, quiet
from dashboard.visit import Visit
from dashboard.words import verdict_pill
from pipeline.history import wording
from store.culprits import Culprit
from store.findings import Finding


def beside(visit: Visit, shown: Finding) -> Markup:
    lines = [_culprit(culprit, visit.config.github.torch_repo) for culprit in shown.culprits]
    lines += [
        _line(f"On torch {found.build}, which is not a release and proposes nothing:", found.finding)
        for found in visit.store.builds.get([shown.key])
    ]
    for counted in visit.store.findings.get([shown.key], counted=True):
        if counted.measured.releases and counted.measured.releases != shown.measured.releases:
            lines.append(_line("The figures also go by earlier runs, which this finding does not overturn:", counted))
            lines.append(rows.strip(dict(counted.measured.releases), visit.browser.ladder()))
    return join(lines)


def _culprit(culprit: Culprit, torch_repo: str) -> Markup:
    first, *rest = wording.lines(culprit, torch_repo)
    said = [html("<b>{}</b>", first), *(quiet(clipped(line, 400)) for line in rest)]
    return html("<p>{}</p>", join(said, Markup("<br>")))


def _line(lead: str, finding: Finding) -> Markup:
    verdict = verdict_pill(finding.verdict, finding.trust.strong)
    return html("<p>{}<br>{} {}</p>", quiet(lead), verdict, clipped(finding.reason.text, 600))
