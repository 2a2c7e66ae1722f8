"""ONNX Runtime with its telemetry off. Import it from here."""

import os

# Otherwise it stores a device id and reports to Microsoft. It reads this as it loads, which is
# before `disable_telemetry_events` can be called.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

__all__ = ["onnxruntime"]
