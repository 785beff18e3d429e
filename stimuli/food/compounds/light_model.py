"""Gradient-boosted trees, stored as JSON that contains LightGBM's text format."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback, ignore_progress
from stimuli.food.compounds import CLASSES, models, worker
from stimuli.food.compounds.features import FEATURES_VERSION

FORMAT = "sonic-seasoning compound tastes"
FILE_PREFIX = f'{{"format": "{FORMAT}"'.encode()
# Limits memory use: each worker loads RDKit and the trees.
_MAX_WORKERS = 8


class LightModel(models.StructureModel):
    """A LightGBM model that scores in worker processes, because RDKit does not release the GIL."""

    def __init__(self, trees: str, progress: ProgressCallback = ignore_progress) -> None:
        self._trees = trees
        self.progress = progress
        worker_count = min(cpu_count(), _MAX_WORKERS)
        self._pool = ProcessPoolExecutor(worker_count, initializer=worker.initialize_worker)
        self._seen_smiles: set[str] = set()
        self._pending_smiles: list[str] = []
        self._futures: list[Future[dict[str, list[float]]]] = []

    def prefetch_scores(self, smiles: Iterable[str]) -> None:
        for text in smiles:
            if text not in self._seen_smiles:
                self._seen_smiles.add(text)
                self._pending_smiles.append(text)
                if len(self._pending_smiles) == models.CHUNK_SIZE:
                    self._submit_pending()

    def score_chunks(self, smiles: list[str]) -> Iterator[dict[str, list[float]]]:
        self.prefetch_scores(smiles)
        if self._pending_smiles:
            self._submit_pending()
        return (future.result() for future in self._futures)

    def _submit_pending(self) -> None:
        future = self._pool.submit(worker.predict_probabilities, self._trees, self._pending_smiles)
        self._futures.append(future)
        self._pending_smiles = []

    def __exit__(self, *exc_info: object) -> None:
        for future in self._futures:
            future.cancel()
        self._pool.shutdown()

    def write_json(self, file: Path) -> None:
        content = {"format": FORMAT, "features": FEATURES_VERSION, "classes": CLASSES}
        content |= {"sha256": _compute_checksum(self._trees), "trees": self._trees}
        file.write_text(json.dumps(content), encoding="utf-8")

    @classmethod
    def from_json(cls, content: dict[str, Any], path: Path, progress: ProgressCallback) -> Self:
        trees = str(content.get("trees"))
        # LightGBM aborts the process on some corrupt input, so verify the checksum first.
        is_intact = content.get("sha256") == _compute_checksum(trees)
        if not is_intact or content.get("features") != FEATURES_VERSION:
            message = "The model is damaged, or was made by another version."
            raise InputError(Problem(message, "Make it again with `compounds train`.", path))
        return cls(trees, progress)


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
