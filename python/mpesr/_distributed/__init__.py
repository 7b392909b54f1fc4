"""Fitting and prediction on Dask arrays. Workers send back only summaries and a row sample."""
