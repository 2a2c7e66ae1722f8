import errno
import os
import re
import shutil

import pytest
from freeze import RUN
from safetensors import SafetensorError

from olid_hf import OlidError
from olid_hf.training.run_folder import RunFolder


def nothing(draft):
    pass


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize(
    "name", ["probabilities.npz", "model.safetensors", "provenance.json", "../../run.json"]
)
def test_a_cut_file_is_named(tmp_path, name, size):
    run = shutil.copytree(RUN, tmp_path / "run")
    path = (run / "folds" / "fold-0" / name).resolve()
    os.truncate(path, size)
    with pytest.raises(OlidError, match=re.escape(f"{path} is empty or damaged")):
        RunFolder(run, {}).step("fold-0", nothing)


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        SafetensorError("Error while serializing: I/O error: File too large (os error 27)"),
    ],
)
def test_a_full_disk_is_named_and_the_step_can_be_repeated(tmp_path, error):
    def fill(draft):
        raise error

    with pytest.raises(OlidError, match=re.escape(f"Cannot write to {tmp_path}")):
        RunFolder(tmp_path, {}).step("fold-0", fill)
    assert RunFolder(tmp_path, {}).step("fold-0", nothing).is_dir()


def test_a_second_run_is_kept_out_and_takes_nothing_from_the_first(tmp_path):
    def work(draft):
        (draft / "weights").touch()
        with pytest.raises(OlidError, match="Another run is writing"):
            RunFolder(tmp_path, {}).step("fold-0", nothing)

    assert (RunFolder(tmp_path, {}).step("fold-0", work) / "weights").exists()


def test_a_different_run_that_started_at_the_same_time_does_not_share_the_folds(tmp_path):
    first, second = RunFolder(tmp_path, {"seed": 0}), RunFolder(tmp_path, {"seed": 1})
    first.step("fold-0", nothing)
    with pytest.raises(OlidError, match="seed was 0, not 1"):
        second.step("fold-0", nothing)
