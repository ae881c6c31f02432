"""Records as the released formats 3 and 8 wrote them, read by today's code."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.history.bisections import bisections_of
from pipeline.history.proven import Proven
from pipeline.notes import noted, worded
from store.database import Database, apply_migrations
from store.findings import Inputs
from store.issues import Issue, IssueKey, digest
from store.notes import Note
from store.proposals import Basis
from store.repros import Source
from store.store import Store
from store.symptoms import Symptom, SymptomKind

KEY = IssueKey("a/b", 1)
RECORD = {**KEY._asdict(), "kind": "bug", "verdict": "fixed", "reason": "Why.", "issue_digest": "text"}


def add_finding(connection, record, label):
    connection.execute("INSERT INTO sweeps VALUES (1, '', '2026-01-01', NULL, ['2.6.0', '2.8.0'], 1, 1)")
    connection.execute(
        """INSERT INTO findings VALUES (1, 'a/b', 1, 1, 'bug', 'fixed', 'Why.', true, false, NULL, [], '2.8.0',
                                        '2.8.0', NULL, false, NULL, 'text', 'run:0123:minimized', ?)""",
        [json.dumps(record | {"inputs_digest": "run:0123:minimized"})],
    )
    connection.execute("INSERT INTO repros VALUES (1, 'f()', 'f()', ?, '[]')", [label])


@pytest.mark.parametrize(
    ("label", "source"),
    [
        ("a script derived from test_abs", Source.TEST_NAME),
        ("a maintainer's edit", Source.MAINTAINER),
        ("block 1 of the report", Source.THREAD),
    ],
)
def test_a_finding_of_format_3_keeps_its_sentences_and_gets_its_source_and_inputs(tmp_path, label, source):
    with Database(tmp_path).connect() as connection:
        apply_migrations(connection, 3)
        add_finding(connection, RECORD | {"notes": ["A doubt."], "fixed_in": "2.8.0"}, label)
    [old] = Store(tmp_path).findings.get([KEY])
    assert (old.reason, old.notes) == (Note("uncoded", (), "Why."), (Note("uncoded", (), "A doubt."),))
    assert (old.repro.origin.source, old.span.fixed_in) == (source, "2.8.0")
    assert old.inputs == Inputs("text", releases=("2.6.0", "2.8.0"))


def test_a_store_of_format_8_keeps_its_codes_its_builds_and_what_an_approval_covered(tmp_path):
    basis = {"title": "T", "body": "b", "labels": ["z", "a"], "assignees": [], "comments": ["c"], "finding": "fixed"}
    on_build = RECORD | {"reason": {"code": "fixed"}, "digests": {"issue": "text", "inputs": "run:1"}}
    with Database(tmp_path).connect() as connection:
        apply_migrations(connection, 3)
        codes = [{"code": "fixed", "values": {"last_bad": "2.6.0"}}]
        add_finding(connection, RECORD | {"codes": codes, "source": "file"}, "a maintainer's edit")
        apply_migrations(connection, 8)
        connection.execute(
            "INSERT INTO build_findings VALUES ('a/b', 1, '2.9.0a0', 'b', 1, 'fixed', '', 'text', 'run:1', ?)",
            [json.dumps(on_build)],
        )
        connection.execute(
            """INSERT INTO proposals VALUES (1, 5, 'a/b', 1, 'fixed', 'fixed', 'posted', true, '', NULL, [], [], [],
                   'completed', 'completed', '2.8.0', NULL, '', 'drafted', 'evidence', 'fingerprint', NULL, false, '',
                   'ann', '2026-01-02', NULL, '2026-01-02', '', '{"tried": ["close"], "done": ["close"]}', '', false, ?)
            """,
            [json.dumps(basis)],
        )
        connection.execute(
            "INSERT INTO audit_log VALUES (1, '2026-01-02 10:00', 1, 'a/b', 1, 'sending', '', 'PATCH /')"
        )
    store = Store(tmp_path)
    [finding], [build], [proposal] = store.findings.get([KEY]), store.builds.get([KEY]), store.proposals.get([KEY])
    assert (finding.reason.values, finding.repro.origin.source) == ((("last_bad", "2.6.0"),), Source.FILE)
    assert build.finding.inputs == store.builds.inputs("2.9.0a0")[KEY] == Inputs("text")
    assert proposal.basis == Basis("T", "b", ("a", "z"), (), ("c",), "evidence", "fixed")
    assert proposal.progress.latest_close == datetime(2026, 1, 2, 10, 2, tzinfo=UTC)


def store_of_format_8(folder, record, *statements):
    """With one finding. Each statement comes with its parameters."""
    with Database(folder).connect() as connection:
        apply_migrations(connection, 3)
        add_finding(connection, RECORD | record, "block 1 of the report")
        apply_migrations(connection, 8)
        connection.execute("UPDATE findings SET symptom = record ->> '$.symptom.kind'")
        for statement, parameters in statements:
            connection.execute(statement, parameters)
    return Store(folder)


def test_stored_runs_and_findings_lose_the_folders_of_their_environments(tmp_path):
    said = "/home/ann/envs/2.8/lib/a.so\n-I/home/ann/envs/2.8/include /usr/lib/b.so"
    key = {"script": "s", "environment": "e", "mode": "cold", "seed": 0, "attempt": 0}
    environment = {"folders": ["/home/ann/envs/2.8", "/usr"]}
    run = {"key": key, "release": "2.8.0", "build": "b", "stderr": said}
    store = store_of_format_8(
        tmp_path,
        {"observed_error": said},
        ("INSERT INTO environments VALUES ('e', '', '2.8.0', 'b', '3.11', ?)", [json.dumps(environment)]),
        ("INSERT INTO run_logs VALUES ('r', ?, ?)", [digest("f()"), json.dumps(run)]),
    )
    [found], [stored] = store.findings.get([KEY]), store.runs.of_script("f()")
    assert found.measured.observed_error == stored.stderr == "/env/lib/a.so\n-I/env/include /usr/lib/b.so"


def test_a_culprit_is_found_again_although_its_symptom_has_other_fields_now(tmp_path, config):
    culprit = {"began": False, "before": "2.6.0", "after": "2.8.0", "commit": {"id": "abc", "title": "Fix it"}}
    record = {
        "symptom": {"kind": "exception", "description": 'KeyError: "漢"'},
        "releases": [["2.6.0", "bug"], ["2.8.0", "pass"]],
        "fixed_in": "2.8.0",
        "culprits": [culprit],
    }
    store = store_of_format_8(tmp_path, record)
    [old] = store.findings.get([KEY])
    [bisection] = bisections_of(Proven.of(replace(old, symptom=replace(old.symptom, quoted=True)), config.verdict))
    assert store.culprits.all()[KEY, bisection.id].commit.id == "abc"


def test_fields_and_note_codes_that_have_since_been_removed_are_no_obstacle(tmp_path, torchscrub):
    note = Note("removed_code", (("removed_value", "1"),), "A doubt.")
    nested = {"code": note.code, "values": note.values, "text": note.text}
    shared = {
        "removed_field": 1,
        "symptom": {"kind": "crash", "description": "SIGSEGV", "removed_field": "crash"},
        "attempts": [{"submission": "s", "verdict": None, "reason": nested, "removed_field": 1}],
    }
    flat = {"notes": [note.text], "codes": [{"code": note.code, "values": dict(note.values)}] * 2}
    on_build = RECORD | shared | {"reason": nested, "notes": [nested], "measured": {"removed_field": 1}}
    row = "INSERT INTO build_findings VALUES ('a/b', 1, '2.9.0a0', 'b', 1, 'fixed', '', 'text', 'run:1', ?)"
    store = store_of_format_8(tmp_path / "store", shared | flat, (row, [json.dumps(on_build)]))
    for found in (*store.findings.get([KEY]), store.builds.get([KEY])[0].finding):
        assert found.symptom == Symptom(SymptomKind.CRASH, "SIGSEGV")
        assert noted(found, *found.notes).notes == (worded(found.attempts[0].reason),) == (note,)
    store.issues.save([Issue(*KEY)])
    row = json.loads(torchscrub("report", "--format", "jsonl", "--store", store.folder).stdout)
    assert (row["notes"], row["note_codes"]) == ([note.text], [note.code])
    assert json.loads(torchscrub("dossier", 1, "--store", store.folder).stdout)["notes"] == [note.text]
