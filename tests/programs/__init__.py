"""Seeded random programs, written as lines of Python and run on both libraries."""
