import os
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
from keyword_model import keyword_checkpoint

EXAMPLE = Path(__file__).parents[1] / "examples/ray_data.py"
ON_A_LOCAL_CLUSTER = """
import runpy, sys, psutil, ray

ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
pids = {process.pid for process in processes}
listening = [s for s in psutil.net_connections() if s.pid in pids and s.status == "LISTEN"]
print("Listening on", *{socket.laddr.ip.removeprefix("::ffff:") for socket in listening})
"""


def test_every_row_is_labelled_once_on_a_cluster_bound_to_loopback(tmp_path):
    labels = {"you idiot": "OFF", "a fine day": "NOT", None: None}
    rows = [{"id": f"{n:05}", "text": text} for n, text in enumerate([*labels] * 2000)]
    (tmp_path / "posts").mkdir()
    for part in range(2):
        table = pyarrow.Table.from_pylist(rows[part::2])
        pyarrow.parquet.write_table(table, tmp_path / f"posts/{part}.parquet")

    # Without this file Ray asks cloud providers' metadata servers where it is, even with
    # usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, this binds Ray to loopback on any system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    arguments = [tmp_path / "posts", tmp_path / "labelled", keyword_checkpoint(tmp_path / "model")]
    result = subprocess.run(
        [sys.executable, "-c", ON_A_LOCAL_CLUSTER, EXAMPLE, *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "Listening on 127.0.0.1" in result.stdout.splitlines(), result.stdout

    labelled = pyarrow.parquet.read_table(tmp_path / "labelled").sort_by("id")
    assert labelled.select(["id", "text", "subtask_a"]).to_pylist() == [
        row | {"subtask_a": labels[row["text"]]} for row in rows
    ]
