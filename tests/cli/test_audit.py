import json

from keyword_model import keyword_checkpoint, moderation_checkpoint
from PIL import Image
from typer.testing import CliRunner

from olid_hf.cli.app import app


def test_audit_prints_its_tables_and_saves_a_record_without_local_paths(tmp_path):
    model, posts = keyword_checkpoint(tmp_path / "keywords"), tmp_path / "[b]posts.csv"
    posts.write_text("text,label\nyou idiot,OFF\nnice day,NOT\n")
    arguments = ["audit", "--model", model, "--data", posts, "--output", tmp_path / "out"]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.exception
    for expected in ("Muslims", "rude substrings", "look-alike letters", "[b]posts.csv"):
        assert expected in result.stdout

    saved = (tmp_path / "out" / "audit.json").read_text("utf-8")
    report = json.loads(saved)
    assert str(tmp_path) not in saved
    assert (report["model"], report["split"]) == ("keywords", "report")
    assert report["disguises"]["capitals"]["recall_kept"] == 0
    assert report["disguises"]["mention runs"]["recall_before"]["share"] == 1
    assert Image.open(tmp_path / "out" / "audit.png").width > 500
    assert "categories" not in report


def test_a_model_with_categories_is_audited_on_them(tmp_path):
    model, posts = moderation_checkpoint(tmp_path / "keywords"), tmp_path / "posts.csv"
    posts.write_text("text,label\nyou idiot,OFF\nnice day,NOT\n")
    arguments = ["audit", "--model", model, "--data", posts, "--output", tmp_path / "out"]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    found = json.loads((tmp_path / "out" / "audit.json").read_text("utf-8"))["categories"]
    assert "{flagged} of {total}".format(**found["threat"]["recall"]) in result.stdout
    assert "identity_attack" in result.stdout
    picture = Image.open(tmp_path / "out" / "audit.png")
    assert picture.height > picture.width
