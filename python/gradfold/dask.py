"""Boosted trees on a Dask cluster. The model is the one that a single machine would give."""

from gradfold._dask import BoostedClassifier, BoostedRanker, BoostedRegressor
from gradfold._mesh import WorkerLostError

__all__ = ["BoostedClassifier", "BoostedRanker", "BoostedRegressor", "WorkerLostError"]
