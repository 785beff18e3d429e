"""Base classes of the compound taste models."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager

import numpy as np
import pandas as pd

from analysis.core.progress import ProgressCallback
from stimuli.food.compounds import CLASSES

INVALID_SMILES = "invalid SMILES"
CHUNK_SIZE = 1000


class TasteModel(AbstractContextManager["TasteModel"]):
    """A model of compound tastes. Use it as a context manager."""

    @abstractmethod
    def score_compounds(self, compounds: pd.DataFrame) -> pd.DataFrame:
        """Return per row the CLASSES probabilities, or NaN and a `problem`.

        `compounds` has the columns `smiles`, `name` and `id`.
        """

    def prefetch_scores(self, smiles: Iterable[str]) -> None:
        """Start scoring `smiles` in the background, if the model supports that."""

    def __exit__(self, *exc_info: object) -> None:
        """Cancel background work."""


class StructureModel(TasteModel):
    """A model that uses only the SMILES, and scores each distinct SMILES once."""

    progress: ProgressCallback

    @abstractmethod
    def score_chunks(self, smiles: list[str]) -> Iterator[dict[str, list[float]]]:
        """Yield CLASSES probabilities by SMILES, up to CHUNK_SIZE at a time. NaN if invalid."""

    def score_compounds(self, compounds: pd.DataFrame) -> pd.DataFrame:
        smiles = compounds["smiles"].unique().tolist()
        scores: dict[str, list[float]] = {}
        for chunk in self.score_chunks(smiles):
            scores |= chunk
            self.progress("Compounds scored", min(len(scores), len(smiles)), len(smiles))
        rows = np.reshape([scores[text] for text in compounds["smiles"]], (-1, len(CLASSES)))
        table = pd.DataFrame(rows, compounds.index, CLASSES)
        problem = np.where(compounds["smiles"] == "", "no SMILES", INVALID_SMILES)
        return table.assign(problem=np.where(np.isnan(rows[:, 0]), problem, ""))
