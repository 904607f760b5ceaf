"""The benchmarks. docs/benchmarks.md has the method."""
