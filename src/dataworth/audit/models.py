"""A repaired torch module that was stored with release 0.1.0 names its class by this path."""

from dataworth.models.fitted import TorchProbabilities

__all__ = ["TorchProbabilities"]
