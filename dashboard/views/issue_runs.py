"""Each run behind a finding, with its log, its environment and a command to repeat it."""

import shlex
from collections.abc import Mapping

import streamlit as st
from markupsafe import Markup

from dashboard import rows
from dashboard.markup import clipped, draw, facts, html, join, quiet, table, with_code
from dashboard.views.scripts import download
from dashboard.visit import Visit
from dashboard.words import COLD, spoken
from pipeline.execution.run_options import arguments_to_repeat
from pipeline.quantities import counted
from pipeline.reports.run_list import RunGroup, grouped
from pipeline.scripts.safety import review
from pipeline.textfiles import printable
from store.findings import Finding, Outcome
from store.runs import Mode, Run


def show(visit: Visit, finding: Finding) -> None:
    runs = visit.store.runs.get(finding.measured.runs)
    if not runs:
        draw(quiet("Nothing was run for this finding."))
        return
    scripts = visit.store.runs.scripts([run.key.script for run in runs])
    groups = grouped(finding, runs, scripts, visit.config.verdict.text_match)
    headers = ["torch", "What was run", "What it showed", "Outcome", ""]
    draw(table(headers, map(_line, groups), figures=[4], sentences=True), quiet(COLD))
    named = {run.id: (run, group) for group in groups for run in group.runs}
    first = next((at for at, (_, group) in enumerate(named.values()) if group.outcome == Outcome.BUG), 0)

    def label(name: str) -> str:
        run, group = named[name]
        return f"{run.release}: {group.script.replace('`', '')} ({run.key.mode}, seed {run.key.seed})"

    chosen = st.selectbox("One run in full", list(named), first, label, key=f"run_{finding.key}_{len(runs)}")
    _detail(visit, finding, named[chosen][0], scripts)


def _line(group: RunGroup) -> list[object]:
    showed = (html("{} <code>{}</code>", quiet(line.label), clipped(line.text, 200)) for line in group.showed)
    outcome = group.outcome and html("{} {}", rows.outcome_mark(group.outcome), spoken(group.outcome))
    cold = sum(run.key.mode == Mode.COLD for run in group.runs)
    return [
        group.runs[0].release,
        with_code(group.script),
        join(showed, Markup("<br>")),
        html('<span class="whole">{}</span>', outcome or quiet("for comparison")),
        quiet(counted(len(group.runs), "run") + f", {cold} cold" * bool(cold)),
    ]


def _detail(visit: Visit, finding: Finding, run: Run, scripts: Mapping[str, str]) -> None:
    environment = next(
        (environment for environment in visit.store.runs.environments() if environment.id == run.key.environment), None
    )
    draw(
        facts(
            [
                ("torch", run.build),
                ("GPU", run.hardware),
                ("Python", environment and f"{environment.python_version}, from {environment.source}"),
                ("What works there", environment and ", ".join(environment.capabilities)),
                ("Took", f"{run.seconds:.2f} s"),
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
    elif script := scripts.get(run.key.script):
        _command_to_repeat(finding, run, script)


def _command_to_repeat(finding: Finding, run: Run, script: str) -> None:
    file = f"issue_{finding.number}_{run.key.script[:6]}.py"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("To run it again in the sandbox, download its script and run:")
        download(script, file)
    allow = ["--allow"] if review(script) else []  # it has run, so a maintainer has allowed this text
    st.code(shlex.join(["torchscrub", "run", file, *arguments_to_repeat(run), *allow]), language="bash")
