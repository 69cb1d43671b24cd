module headless-bench/worker

go 1.27
