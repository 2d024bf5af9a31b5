"""Results on disk: one folder of parquet files for each run. The format is described in docs/store.md."""
