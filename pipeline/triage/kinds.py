"""Gives an issue its kind. Templates mislead, so the template is one cue among several."""

import re
from dataclasses import dataclass

from pipeline.config.sweeping import TriageConfig
from store.findings import Kind
from store.issues import Issue


@dataclass(frozen=True)
class _Cue:
    kind: Kind
    where: str  # "title", "headings" or "prose"
    weight: float
    pattern: str


_BUG_FORM = re.compile(r"🐛|describe the bug|^#+ bug", re.MULTILINE)
_TAGS = r"^(\s*\[[^\]]{0,40}\]:?|\s*[\w.]{1,20}( -|:))*\s*"
_CUES = (
    _Cue(Kind.CI, "title", 20, r"^\s*(disabled|unstable) (test|multiple|\S+ /|\S+$)"),
    _Cue(Kind.CI, "title", 5, r"\bci\b|\bsev\b|lintrunner"
        r"|\b(workflow|runners?|github actions?|circleci|jenkins|mergebot)\b"),
    _Cue(Kind.CI, "title", 4, r"\bflaky\b.*\btest|\btest\w*\b.*\bflaky\b|\bjobs? (is |are )?(fail|broken|tim|queue)"),
    _Cue(Kind.CI, "headings", 6, r"incident timeline|user impact|mitigation"),
    _Cue(Kind.TRACKER, "title", 8, r"\b(tracking( issue| task|:|\])|tracker\]|tracker$|tracker:|umbrella|roadmap"
        r"|master (issue|task)|meta[ -]issue|burn ?down)"),
    _Cue(Kind.TRACKER, "prose", 4, r"(this|an?) (issue|task) (is )?(to |will |for )?(track|keep track)"
        r"|tracking issue for"),
    _Cue(Kind.DOCS, "headings", 5, r"📚|the doc issue|^#+ documentation"),
    _Cue(Kind.DOCS, "title", 5, r"\b(docs?|documentation|(mis-?|un)?documented|docstrings?|typos?|tutorials?|readme"
        r"|broken link)\b"),
    _Cue(Kind.DOCS, "title", 2.5, r"\b(update|fix|add|wrong) (\S+ ){0,3}examples?\b|^document\b"),
    _Cue(Kind.DOCS, "prose", 1.5, r"\b(documentation|docs?|docstring) (\S+ ){0,2}(says?|states?|should"
        r"|is (wrong|incorrect|unclear|misleading))|according to the doc"),
    _Cue(Kind.QUESTION, "headings", 5, r"❓|questions and help"),
    _Cue(Kind.QUESTION, "title", 5, _TAGS + r"(how (to|do|can|does|should|could)|what('s| is| are| does)"
        r"|where (is|are|can|do)|question)\b|\[question\]"),
    _Cue(Kind.QUESTION, "title", 3.6, _TAGS + r"(is|are|does|do|can i|why|when|which)\b.*\?\s*$"),
    _Cue(Kind.QUESTION, "title", 1, r"\?\s*$"),
    _Cue(Kind.QUESTION, "prose", 2.2, r"\bhow (can|do|should|could) (i|we)\b|\bhow (i|we) can\b"
        r"|\bhow to\b[^.\n]{0,120}\?|is there (a|any|some) (way|function|method|option)"),
    _Cue(Kind.QUESTION, "prose", 2.2, r"(would like|want|wanted|like) (to )?know\b"
        r"|is (that|this|it) (normal|expected|intended)|i (don't|do not) understand|my question"),
    _Cue(Kind.QUESTION, "prose", 1.6, r"any (help|ideas?|suggestions?|advice)"
        r"|(can|could) (you|someone|anyone|somebody) (please )?(help|tell|explain|guide)|please (help|guide)"
        r"|what am i (doing wrong|missing)"),
    _Cue(Kind.QUESTION, "prose", 2.0, r"(\bhow (to|can|do|should)|is there (a|any|some) way)\b[^?\n]{0,160}\?"),
    _Cue(Kind.REFACTOR, "title", 6, _TAGS + r"(refactor|clean ?up|consolidate|de-?duplicate|unify|rename|simplify"
        r"|migrate|get rid of|delete|port)\b|\[be\]|\brefactor|\b(dead|duplicated?) code"),
    _Cue(Kind.REFACTOR, "title", 2.5, _TAGS + r"(remove|move|replace|merge|split|stop using|don't (take|use|pass))\b"),
    _Cue(Kind.REFACTOR, "prose", 1.5, r"\brefactor|tech(nical)? debt|code duplication"
        r"|we should (try )?(remov|delet|pass|merg)"),
    _Cue(Kind.FEATURE, "headings", 4, r"🚀|feature, motivation|^#+ (feature|pitch|motivation)"),
    _Cue(Kind.FEATURE, "title", 6, r"feature request|\[(feature|rfc|proposal|request|enhancement|fr|discussion|idea)\]"
        r"|^(rfc|proposal|feature|request)\b|function request"),
    _Cue(Kind.FEATURE, "title", 2.6, _TAGS + r"(please )?(add|support|allow|implement|enable|expose|provide|introduce"
        r"|make|extend|improve|better|option)\b|\bsupport for\b"),
    _Cue(Kind.FEATURE, "prose", 2, r"(would|'d|will|could) be (really |very |super )?(nice|great|useful|helpful|good"
        r"|convenient|cool)|\b(i|we) (would like to )?propose|feature request|would save|(like|want) to suggest"
        r"|(can|could) be made (\w+ )?more|should (be able to|support|allow|have an? (option|way))"),
    _Cue(Kind.BUG, "headings", 3.5, _BUG_FORM.pattern),
    _Cue(Kind.BUG, "headings", 1.5, r"reproduce|^#+ repro|expected behaviou?r|error logs"),
    _Cue(Kind.BUG, "title", 1.9, r"\b(bug|\w*error|\w*exception|fail\w*|crash\w*|seg\w*fault|incorrect\w*|wrong\w*"
        r"|broken|breaks?|regression|hangs?|leaks?|inconsistent|mismatch|nan|slow\w*|unexpected\w*|assert\w*)\b"
        r"|(not|n't) work"),
    _Cue(Kind.BUG, "prose", 0.5, r"\b(fails?|crash\w*|errors?|incorrect|wrong|repro\w*)\b"),
)  # fmt: skip
_PATTERNS = [(cue, re.compile(cue.pattern, re.MULTILINE | re.ASCII)) for cue in _CUES]
_QUOTED_ERROR, _SCRIPT, _DEFAULT = 1.4, 0.5, 1.0  # each for `bug`
_TASKS_OF_A_TRACKER = 6
_LONGEST_PROSE = 2500


def classify(issue: Issue, prose: str, has_error: bool, has_script: bool, config: TriageConfig) -> tuple[Kind, str]:
    """The kind, and what it rests on."""
    disabled = issue.title.startswith("DISABLED ")
    for kind, labels in config.kind_labels.items():
        if not disabled and (label := next((each for each in labels if each in issue.labels), None)):
            return kind, f"the label {label!r}"
    lines = prose.lower().split("\n")
    texts = {
        "title": issue.title.lower()[:300],
        "headings": "\n".join(line[:80] for line in lines if line.startswith("#"))[:_LONGEST_PROSE],
        "prose": "\n".join(line for line in lines if not line.startswith("#"))[:_LONGEST_PROSE],
    }
    scores = dict.fromkeys(Kind, 0.0) | {Kind.BUG: _DEFAULT + _QUOTED_ERROR * has_error + _SCRIPT * has_script}
    strongest: dict[Kind, _Cue] = {}
    for cue, pattern in _PATTERNS:
        if pattern.search(texts[cue.where]):
            scores[cue.kind] += cue.weight
            strongest[cue.kind] = max(strongest.get(cue.kind, cue), cue, key=lambda each: each.weight)
    if sum(line.lstrip().startswith(("- [ ]", "- [x]", "* [ ]", "* [x]")) for line in lines) >= _TASKS_OF_A_TRACKER:
        scores[Kind.TRACKER] += 3.5
    if has_error and has_script and _BUG_FORM.search(texts["headings"]):
        scores[Kind.QUESTION] = 0  # a bug report with its script and its error, however politely it is put
    kind = max(scores, key=lambda each: scores[each])
    where = strongest[kind].where if kind in strongest else "prose"
    return kind, {"title": "its title", "headings": "its template", "prose": "its wording"}[where]
