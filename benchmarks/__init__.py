"""Benchmarks and comparisons with other runners. Run each as `python -m benchmarks.NAME`."""
