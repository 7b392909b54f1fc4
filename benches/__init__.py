"""Benchmarks against peers, and the pure-Python baselines that the tests also use as oracles."""
