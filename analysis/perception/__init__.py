"""Analysis of listeners' ratings of tracks, and of their agreement with the tracks' targets.

The public names are imported on first use, so that simulation workers do not import pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.core.inference import Unavailable
    from analysis.perception.output import write_results
    from analysis.perception.pipeline import analyze
    from analysis.perception.results import Results

__all__ = ["Results", "Unavailable", "analyze", "write_results"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    module = "pipeline" if name == "analyze" else "output"
    return getattr(import_module(f"{__name__}.{module}"), name)
