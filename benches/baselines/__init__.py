"""Pure-Python reference implementations of the kernels: benchmark baselines and test oracles."""
