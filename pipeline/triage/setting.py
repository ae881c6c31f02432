"""Reads where a bug was seen: the torch and Python versions, and the device or platform."""

from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from pipeline.config.sweeping import TriageConfig
from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.text.cues import Cue
from pipeline.text.markdown import Post
from pipeline.triage.builds import ReportedBuild, build_under_versions, builds_in, newest_build, stated_build
from pipeline.triage.platforms import read_platform
from store.issues import Issue

_PYTHON = Cue(
    "Python's version",
    r"(?i)\bpython(?: version)?[ :=*`]{0,6}(3\.\d{1,2})",
    matches=("Python version: 3.11.9", "lib/python3.9/site-packages"),
    misses=("python run.py 3.5", "IPython 3.2"),
    verbatim=True,
)
_GPU = Cue(
    "the model of GPU in a dump of the environment",
    r"\bGPU (?:0|models and configuration):[^\n]{0,60}?\b([A-Z]{0,2}\d{1,4}[A-Z]?)\b(?!:)",
    matches=("GPU 0: NVIDIA H100 PCIe", "GPU models and configuration: GPU 0: Tesla T4"),
    misses=("GPU models and configuration: No CUDA",),
    verbatim=True,
)


@dataclass(frozen=True)
class Setting:
    release: str | None = None  # the newest on which it is said to fail; for "main", the nightly of that day
    guess: str | None = None  # what main was when it was filed; steers the search and proves nothing
    python: str | None = None
    platform: str | None = None  # that the title or a label ties the bug to
    gpu: str | None = None  # the model in the report's versions, such as "A100"
    filed: date | None = None  # estimated from the issue's number if an export left the date out
    any_patch: bool = False  # the report says "2.4", so `release` is 2.4.0 and the reporter may have had 2.4.1
    and_later: bool = False  # the report says "since 2.4", so the reporter may have had any release out by then
    on_main: bool = False  # the report says "main". With no `filed` there is no `release` for that

    @property
    def around(self) -> str | None:
        return self.release or self.guess

    def may_include(self, release: str) -> bool:
        """Whether the reporter's build may hold all that is in ``release``, so that a fix in it explains nothing."""
        if self.release is None:
            return self.on_main or self._filed_since(history.released_on(release))
        if self.and_later and self._filed_since(history.released_on(release)):
            return True
        if series(self.release) != series(release):
            return series(self.release) > series(release)
        reported = Version(self.release)
        if not reported.is_prerelease:
            return self.any_patch or reported >= Version(release)
        if reported.pre and reported.pre[0] == "rc":
            return True  # built from the release's branch
        # A nightly or a source build. One that was made from the release's tag is still called 2.8.0a0.
        built = history.built_on(self.release) or self.filed
        cut = history.branch_cut_on(release)
        return built is None or cut is None or built >= cut

    def is_newer_than(self, release: str) -> bool:
        """Whether the report is about a later series than that of ``release``."""
        if self.release is None:
            return self._filed_since(history.superseded_on(release))
        return series(self.release) > series(release)

    def _filed_since(self, day: date | None) -> bool:
        return self.filed is not None and day is not None and self.filed >= day


def _filed_on(issue: Issue) -> date | None:
    if issue.created_at:
        return issue.created_at.date()
    return history.filed_on(issue.number) if issue.repo in ("", history.REPOSITORY) else None


def _reported_build(issue: Issue, body: Post, whole: str, filed: date | None) -> ReportedBuild | None:
    """The newest that is said to fail. The reporter's own build is taken to fail, unless the prose says it works."""
    mentioned = builds_in(f"{issue.title}\n{body.prose}", filed)
    failing = [build for build in mentioned if build.fails]
    working = {build.release_on(filed) for build in mentioned if build.fails is False}
    listed = build_under_versions(body.versions)
    own = listed or stated_build(whole)
    if own and own.release_on(filed) not in working:
        failing.append(own)
    return newest_build(failing, filed) or listed


def read_setting(issue: Issue, body: Post, config: TriageConfig) -> Setting:
    whole = "\n".join([body.versions, issue.title, body.prose, *(block.text for block in body.blocks)])
    filed = _filed_on(issue)
    build = _reported_build(issue, body, whole, filed)
    python, gpu = _PYTHON.search(whole), _GPU.search(whole)
    return Setting(
        release=build.release_on(filed) if build else None,
        guess=history.main_on(filed) if filed else None,
        python=python[1] if python else None,
        platform=read_platform(issue, body.prose, config),
        gpu=gpu[1] if gpu else None,
        filed=filed,
        any_patch=build is not None and build.is_series,
        and_later=build is not None and build.and_later,
        on_main=build is not None and build.number is None,
    )
