"""Loading of `--model`, with the lookup in the predictions that the paper's authors released.

Optional libraries are imported only after `require_extra` passes.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback
from analysis.core.text import read_text
from stimuli.extras import require_extra
from stimuli.food.compounds import CLASSES
from stimuli.food.compounds.models import INVALID_SMILES, TasteModel
from stimuli.food.naming import get_name_key

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w-]+(?:\.\d[\w-]*)*")


def load_model(name: str, progress: ProgressCallback) -> TasteModel:
    """Load a file (a light model or released predictions), a directory or a hub name."""
    path = Path(name)
    if path.is_file():
        require_extra("food", purpose="Scoring compounds")
        from stimuli.food.compounds.light_model import FORMAT, LightModel

        try:
            content = json.loads(read_text(path))
        except (InputError, ValueError, RecursionError) as error:
            raise _make_model_error(path) from error
        if isinstance(content, dict) and content.get("format") == FORMAT:
            return LightModel.from_json(content, path, progress)
        return ReleasedPredictions(content, path)
    if not path.is_dir() and (not _HUB_NAME.fullmatch(name) or path.parent.is_dir()):
        remedy = "Check its name. A hub name is like FartLabs/FART_Augmented."
        raise InputError(Problem("There is no such model.", remedy, name))
    require_extra("food", "neural", purpose="A transformer")
    from stimuli.food.compounds.transformer import SmilesTransformer

    return SmilesTransformer(name, progress)


class ReleasedPredictions(TasteModel):
    """A lookup in JSON of the form {id: {name, fart_distribution: {Sweet: ..., ...}}}."""

    def __init__(self, entries: Any, path: Path) -> None:
        self._by_id: dict[str, tuple[str, list[float]]] = {}
        self._by_name: dict[str, list[float] | None] = {}
        if not isinstance(entries, dict) or not entries:
            raise _make_model_error(path)
        for compound_id, entry in entries.items():
            try:
                if not (distribution := entry["fart_distribution"]):
                    continue
                by_class = {name.lower(): value for name, value in distribution.items()}
                # The authors' notebook reads an absent class as probability 0.
                scores = [float(by_class.get(name, 0)) for name in CLASSES]
                name = get_name_key(entry.get("name") or "")
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise _make_model_error(path, compound_id) from error
            if by_class.keys().isdisjoint(CLASSES) or not all(0 <= score <= 1 for score in scores):
                raise _make_model_error(path, compound_id)
            self._by_id[compound_id] = name, scores
            # A name with two different predictions is ambiguous, and matches neither.
            if name and self._by_name.setdefault(name, scores) != scores:
                self._by_name[name] = None

    def score_compounds(self, compounds: pd.DataFrame) -> pd.DataFrame:
        from stimuli.food.compounds.molecules import parse_smiles

        rows, is_valid = [], cache(lambda smiles: parse_smiles(smiles) is not None)
        for compound_id, name, smiles in compounds[["id", "name", "smiles"]].to_numpy():
            key = get_name_key(name)
            released_key, scores = self._by_id.get(compound_id, ("", None))
            # A user's IDs may not be FooDB's, so an ID matches only if the names do not differ.
            if not scores or (key and released_key and key != released_key):
                scores = self._by_name.get(key)
            problem = "" if scores else "not among the released predictions"
            if scores and smiles and not is_valid(smiles):
                scores, problem = None, INVALID_SMILES
            rows.append([*(scores or [np.nan] * len(CLASSES)), problem])
        return pd.DataFrame(rows, compounds.index, [*CLASSES, "problem"])


def _make_model_error(path: Path, compound_id: str | None = None) -> InputError:
    message = "This is neither a model from `compounds train` nor the authors' predictions."
    remedy = "Specify one of those, or a transformer's directory or hub name."
    return InputError(Problem(message, remedy, path, key=compound_id))
