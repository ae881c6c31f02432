"""A culprit in words."""

from store.culprits import Commit, Culprit


def compare_link(culprit: Culprit, repo: str) -> str | None:
    """GitHub's list of the commits between its two nightlies."""
    commits = [nightly.commit for nightly in culprit.nightlies or ()]
    return f"https://github.com/{repo}/compare/{'...'.join(commits)}" if commits and all(commits) else None


def name_of(commit: Commit, prefix: str = "") -> str:
    """``prefix`` names the repository, for an issue of another."""
    if commit.pull is None:
        return f"commit {prefix}{'@' * bool(prefix)}{commit.id[:12]}"
    pull = f"{prefix}#{commit.pull}"
    return f"the revert of {pull}" if commit.reverts else pull


def headline(culprit: Culprit, repo: str, prefix: str = "") -> str | None:
    """One sentence, with no text from outside. None if nothing is known beyond the releases."""
    verb = "Introduced" if culprit.began else "Fixed"
    if commit := culprit.commit:
        where = f" (commit {prefix}{'@' * bool(prefix)}{commit.id[:12]})" if commit.pull else ""
        return f"{verb} by {name_of(commit, prefix)}{where}, as found by bisection."
    if culprit.nightlies:
        link = compare_link(culprit, repo)
        days = " and ".join(str(nightly.day) for nightly in culprit.nightlies)
        return f"{verb} between the nightlies of {days}" + (f": {link}" if link else ".")
    return None


def lines(culprit: Culprit, repo: str) -> list[str]:
    """All that is known, for a maintainer. Commit titles are other people's text."""
    unknown = f"{'Introduced' if culprit.began else 'Fixed'} between {culprit.before} and {culprit.after}."
    said = [headline(culprit, repo) or unknown]
    if culprit.commit:
        said.append(f"Title: {culprit.commit.title}")
    for nightly, when in zip(culprit.nightlies or (), ("Last before", "First after"), strict=False):
        said.append(f"{when} the change: the nightly {nightly.version} {nightly.commit[:12]}".rstrip())
    if culprit.commit and (link := compare_link(culprit, repo)):
        said.append(link)
    said += [note.text for note in culprit.notes]
    return [*said, *(f"{commit.id[:12]} {commit.title}" for commit in culprit.suspects)]
