"""Benchmarks of single features. Each module here declares `WORKLOADS` and `TARGETS`.

A module whose name starts with an underscore is passed over. docs/benchmarks.md has an example.
"""
