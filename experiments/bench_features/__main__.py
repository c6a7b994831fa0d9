from experiments.bench_features.table import main

main()
