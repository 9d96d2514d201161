"""Reductions, scans, sorting and distances."""
