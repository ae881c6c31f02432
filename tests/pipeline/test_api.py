import pytest

from pipeline import api


def test_a_file_is_swept_and_its_findings_are_read(tmp_path):
    (tmp_path / "issues.jsonl").write_text('{"number": 4, "title": "How do I stack tensors?"}\n{"title": "None"}\n')
    api.sweep_file(tmp_path / "issues.jsonl", tmp_path / "store", run=False, on_bad_record=(said := []).append)
    [row] = api.findings(tmp_path / "store")
    assert (row["number"], row["kind"], row["verdict"], "line 2" in said[0]) == (4, "question", "not_actionable", True)


def test_reading_makes_no_store(tmp_path):
    with pytest.raises(api.UserError, match="no store"):
        api.findings(tmp_path / "absent")
