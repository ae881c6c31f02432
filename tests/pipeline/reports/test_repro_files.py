from pipeline.reports.repro_files import save_repro
from store.findings import Kind, Verdict
from store.repros import Repro
from store.symptoms import Symptom, SymptomKind
from tests.findings import flat_finding


def test_two_repositories_keep_their_scripts_of_one_number_apart(tmp_path):
    symptom = Symptom(SymptomKind.EXCEPTION, "it raises")
    for repo in ("a/one", "b/two", ""):
        finding = flat_finding(repo, 7, Kind.BUG, Verdict.FIXED, "", repro=Repro.of(f"# {repo}"), symptom=symptom)
        save_repro(finding, tmp_path)
    saved = [(tmp_path / folder / "repro_7.py").read_text() for folder in ("a/one", "b/two", "no-repository")]
    assert saved == ["# a/one", "# b/two", "# "]
