"""The programs around a run: the Prefect server, Dask, MLflow, DVC and signals."""
