import os
import subprocess
import sys

import pytest

# It stops short of loading ONNX Runtime, so that a failing test sends nothing either.
SETTING_AT_IMPORT = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
__import__(sys.argv[1])
"""


@pytest.mark.parametrize("module", ["olid_hf.inference.onnx_backend", "olid_hf.publishing.onnx"])
def test_telemetry_is_off_before_onnx_runtime_loads(module):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", SETTING_AT_IMPORT, module]
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"
