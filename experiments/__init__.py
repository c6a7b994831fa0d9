"""The paper's statistics and the benchmarks. Run each as `python -m experiments.NAME`."""
