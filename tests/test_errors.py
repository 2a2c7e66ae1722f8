import pickle
import sys

import pytest

from olid_hf.cli.app import main
from olid_hf.errors import OlidError, Remedy

ERROR = OlidError(
    "It failed.",
    Remedy("To go on", "skip_bad_rows", True),
    Remedy("To read it", "sheet", False),
    Remedy("To choose", "text_column"),
    Remedy("Otherwise", "text_column", "Reply text"),
)


def test_remedies_are_worded_as_options_unless_a_front_end_has_its_own_words():
    assert str(pickle.loads(pickle.dumps(ERROR))) == (
        "It failed. To go on, add --skip-bad-rows. To read it, leave out --sheet. "
        "To choose, give --text-column. Otherwise, give --text-column 'Reply text'."
    )
    controls = {"skip_bad_rows": "tick the box"}
    assert ERROR.worded(lambda x: controls.get(x.setting)) == "It failed. To go on, tick the box."


@pytest.mark.parametrize(
    ("command", "is_offered"), [("predict --input", True), ("evaluate --data", False)]
)
def test_a_command_offers_only_its_own_options(tmp_path, monkeypatch, capsys, command, is_offered):
    (path := tmp_path / "posts.csv").write_text("text,label\na,OFF,more\n")
    monkeypatch.setattr(sys, "argv", ["olid-hf", *command.split(), str(path), "--model", "fast"])
    with pytest.raises(SystemExit):
        main()
    message = capsys.readouterr().err
    assert "line 2: expected 2 fields" in message
    assert ("--skip-bad-rows" in message) == is_offered
