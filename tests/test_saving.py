import errno
import os
import signal
import subprocess
import sys

import pytest

from olid_hf.saving import save_model, staged, write_json


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "out.json").touch()
    path.chmod(mode)
    write_json(path, 1)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("1\n", mode)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing_behind(tmp_path, name):
    script = f"""
import pathlib, signal
from olid_hf.saving import staged
signal.signal(signal.{name}, signal.SIG_DFL)
with staged(pathlib.Path({str(tmp_path / "out")!r})) as draft:
    draft.touch()
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + signal.Signals[name]
    assert not os.listdir(tmp_path)


def test_a_rerun_deletes_the_draft_of_a_killed_process_but_not_of_a_live_one(tmp_path):
    path = tmp_path / "out"
    script = f"""
import pathlib, signal
from olid_hf.saving import staged
with staged(pathlib.Path({str(path)!r})) as draft:
    draft.write_text("posts")
    signal.raise_signal(signal.SIGKILL)
"""
    subprocess.run([sys.executable, "-c", script])
    [left] = tmp_path.iterdir()
    with staged(path) as draft:
        assert not left.exists()
        draft.write_text("slow")
        write_json(path, "quick")
    assert (os.listdir(tmp_path), path.read_text()) == (["out"], "slow")


def test_saved_weights_have_the_mode_of_their_neighbours(tmp_path):
    from tiny import tiny_model

    save_model(tiny_model("bert"), tmp_path / "stock")
    tiny_model("student").save_pretrained(tmp_path / "ours")
    for folder in tmp_path.iterdir():
        modes = [(folder / name).stat().st_mode for name in ("model.safetensors", "config.json")]
        assert modes[0] == modes[1]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_programs_own_handling_of_signals_stays(tmp_path, handler):
    before = signal.signal(signal.SIGHUP, handler)
    write_json(tmp_path / "out.json", 1)
    assert signal.signal(signal.SIGHUP, before) is handler


def test_a_failed_write_names_the_users_path(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(OSError, match="Make room") as full, staged(path):
        raise OSError(errno.ENOSPC, "as the system words it")
    assert str(full.value).startswith(f"Cannot write {path}: No space left")
    path.touch()
    with pytest.raises(OSError, match=r"^Cannot write \S+/out\.csv/inner: "):
        write_json(path / "inner", 1)


def test_other_errors_are_not_blamed_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), staged(tmp_path / "out"):
        (tmp_path / "absent").read_text()
