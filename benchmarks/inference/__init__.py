"""Inference beside the engines that people serve with: ONNX Runtime, OpenVINO and llama.cpp."""
