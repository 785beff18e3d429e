"""Experiment 1: transfer of the associations between audio features and tastes across corpora."""

from analysis.core.inference import Unavailable
from analysis.transfer.pipeline import transfer
from analysis.transfer.results import TransferResults, write_results

__all__ = ["TransferResults", "Unavailable", "transfer", "write_results"]
