"""Each run behind a finding, with its log, its environment and a command to repeat it."""

import shlex

import streamlit as st

from dashboard.markup import clipped, draw, facts, html, quiet
from dashboard.views.scripts import download
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.execution.run_options import arguments_to_repeat
from pipeline.scripts.safety import review
from pipeline.symptoms.failures import describe
from pipeline.symptoms.outcomes import outcome
from pipeline.textfiles import printable
from store.findings import Finding, Outcome
from store.runs import Run


def show(visit: Visit, finding: Finding) -> None:
    runs = visit.store.runs.get(finding.measured.runs)
    if not runs:
        draw(quiet("Nothing was run for this finding."))
        return
    scripts = _script_names(finding, runs)
    outcomes = [_outcome(visit, finding, run) for run in runs]
    lines = [
        {
            "torch": run.release,
            "Script": scripts[run.key.script],
            "Outcome": spoken(seen or ""),
            "Ended with": clipped(describe(run), 200),
            "Mode": run.key.mode.value,
            "Seed": run.key.seed,
            "Seconds": round(run.seconds, 2),
        }
        for run, seen in zip(runs, outcomes, strict=True)
    ]
    first = outcomes.index(Outcome.BUG) if Outcome.BUG in outcomes else 0
    picked = st.dataframe(
        lines,
        height=min(len(lines) + 1, 9) * 33 + 2,
        hide_index=True,
        column_config={"Ended with": st.column_config.TextColumn(width=220)},
        key=f"runs_{finding.key}_{len(runs)}",
        on_select="rerun",
        selection_mode="single-row-required",
        selection_default={"selection": {"rows": [first]}},
        row_height=33,
    )
    _detail(visit, finding, runs[next(iter(picked.selection.rows), first)])


def _script_names(finding: Finding, runs: list[Run]) -> dict[str, str]:
    """A sweep tries several scripts of an issue, and several forms of each, before it settles on one."""
    chosen = finding.repro.digest if finding.repro else None
    others = dict.fromkeys(run.key.script for run in runs if run.key.script != chosen)
    return {chosen or "": "chosen"} | {script: f"variant {at}" for at, script in enumerate(others, 1)}


def _outcome(visit: Visit, finding: Finding, run: Run) -> Outcome | None:
    """A symptom tells the bug in one particular script only."""
    if finding.symptom and finding.repro and run.key.script == finding.repro.digest:
        return outcome(run, finding.symptom, visit.config.verdict.text_match)
    return None


def _detail(visit: Visit, finding: Finding, run: Run) -> None:
    environment = next(
        (environment for environment in visit.store.runs.environments() if environment.id == run.key.environment), None
    )
    draw(
        facts(
            [
                ("Ended with", html("<code>{}</code>", clipped(describe(run), 600))),
                ("torch", run.build),
                ("GPU", run.hardware),
                ("Python", environment and f"{environment.python_version}, from {environment.source}"),
                ("What works there", environment and ", ".join(environment.capabilities)),
                ("Run", f"{run.key.mode}, seed {run.key.seed}, {run.seconds:.2f} s"),
            ]
        )
    )
    for name, text in (("Output", run.stdout), ("Error output", run.stderr), ("Warnings", "\n".join(run.warnings))):
        if text.strip():
            st.caption(name)
            st.code(printable(text), language=None, height=320 if text.count("\n") > 14 else "content")
    is_chosen = finding.repro and run.key.script == finding.repro.digest
    if finding.ci.test_result and not is_chosen:
        st.caption("This run needs PyTorch's test suite. The Test tab has the command for a checkout.")
    elif script := visit.store.runs.script(run.key.script):
        _command_to_repeat(finding, run, script)


def _command_to_repeat(finding: Finding, run: Run, script: str) -> None:
    file = f"issue_{finding.number}_{run.key.script[:6]}.py"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("To run it again in the sandbox, download its script and run:")
        download(script, file)
    allow = ["--allow"] if review(script) else []  # it has run, so a maintainer has allowed this text
    st.code(shlex.join(["torchscrub", "run", file, *arguments_to_repeat(run), *allow]), language="bash")
