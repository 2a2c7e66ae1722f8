from simulated_records import add_record

from olid_hf.publishing.results import write_results


def test_a_users_page_sets_their_runs_beside_the_papers(tmp_path):
    add_record(tmp_path, "tfidf", "a")
    assert write_results(tmp_path)
    record = add_record(tmp_path, "bilstm", "a")
    assert write_results(tmp_path)

    page = (tmp_path / "docs" / "results.md").read_text("utf-8")
    assert f"bilstm/README.md) | A | 0.749 | {record['cv']['macro_f1']:.3f} |" in page
    assert "tfidf/README.md) | A |" in page
    assert "Paper 2" not in page
    assert "Yaojie Zhang" in (tmp_path / "model_cards" / "bilstm" / "README.md").read_text("utf-8")


def test_a_page_that_something_else_wrote_is_kept(tmp_path):
    add_record(tmp_path, "tfidf", "a")
    page = tmp_path / "docs" / "results.md"
    page.parent.mkdir()
    page.write_text("My notes")
    assert not write_results(tmp_path)
    assert page.read_text() == "My notes"
    assert (tmp_path / "model_cards" / "tfidf" / "README.md").exists()
