"""The scripts of decided issues, as files in the store's folder."""

from pathlib import Path

from store.findings import Finding


def save_repro(finding: Finding, folder: Path) -> None:
    """The smallest script and its original, in the repository's own folder: two can have an issue of one number."""
    if not finding.repro:
        return
    own = folder.joinpath(*([part for part in finding.repo.split("/") if part.strip(".")] or ["no-repository"]))
    own.mkdir(parents=True, exist_ok=True)
    texts = {f"repro_{finding.number}.py": finding.reduced.minimized or finding.repro.script}
    texts[f"repro_{finding.number}_original.py"] = finding.repro.script
    for name, text in texts.items():
        (own / name).write_text(text, "utf-8")
