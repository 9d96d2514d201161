"""Runs a graph for inference on the CPU: rewritten once into fused calls, then taped for each set of shapes."""
