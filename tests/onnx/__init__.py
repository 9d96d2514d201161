import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before ONNX Runtime is imported.
