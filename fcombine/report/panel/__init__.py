"""Many series: one job for a batch of whole series, run wherever the workers are, and a report across the series.

`batches` and `partitions` cut a table or a Parquet folder into tasks, `jobs` says what is done with each, and `driver`
runs them and keeps their `pieces`. `scoring` runs on the workers, and `ranking` turns its small tables into a `result`.
"""
