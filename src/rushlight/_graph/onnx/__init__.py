"""Lowers a captured graph to ONNX. Each operator's own rule stands with its definition: see `rules.py`."""
