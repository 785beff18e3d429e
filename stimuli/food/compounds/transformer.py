"""FART, or any Hugging Face sequence classifier of SMILES with its five classes."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import batched
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback
from stimuli.extras import select_torch_device
from stimuli.food.compounds import CLASSES
from stimuli.food.compounds.models import CHUNK_SIZE, StructureModel
from stimuli.food.compounds.molecules import parse_smiles

MAX_TOKENS = 512
_BATCH_SIZE = 32


class SmilesTransformer(StructureModel):
    def __init__(self, name: str, progress: ProgressCallback) -> None:
        self.progress = progress
        logging.disable_progress_bar()
        try:
            # Without `dtype`, a half-precision checkpoint also computes in half precision.
            model, loading_info = AutoModelForSequenceClassification.from_pretrained(
                name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
            )
            tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # The exception types depend on the file formats.
            cause = str(error).partition("\n")[0]
            remedy = "Check the name and your connection, or specify the model's directory."
            message = f"The transformer can't be loaded ({cause:.200})."
            raise InputError(Problem(message, remedy, name)) from error
        # Otherwise transformers uses random weights, or maps every SMILES to unknown tokens.
        if loading_info["missing_keys"] or len(tokenizer) <= len(tokenizer.all_special_ids):
            message = "The model lacks its classifier's weights or its tokenizer."
            raise InputError(Problem(message, "Specify a complete taste classifier.", name))
        self._output_indices = _get_output_indices(model.config.id2label, name)
        self._model = model.to(select_torch_device()).eval()
        max_length = min(MAX_TOKENS, tokenizer.model_max_length)
        self._tokenize = partial(tokenizer, padding=True, truncation=True, max_length=max_length)

    def score_chunks(self, smiles: list[str]) -> Iterator[dict[str, list[float]]]:
        # Sorting by length minimises the padding within a batch.
        for chunk in batched(sorted(smiles, key=len), CHUNK_SIZE, strict=False):
            scores = {text: [math.nan] * len(CLASSES) for text in chunk}
            for batch in batched(filter(parse_smiles, chunk), _BATCH_SIZE, strict=False):
                tokens = self._tokenize(list(batch), return_tensors="pt").to(self._model.device)
                with torch.inference_mode():
                    outputs = self._model(**tokens).logits.cpu().double().softmax(dim=-1)
                scores.update(zip(batch, outputs[:, self._output_indices].tolist(), strict=True))
            yield scores


def _get_output_indices(id2label: dict[int, str], name: str) -> list[int]:
    """Return the output index for each of CLASSES. Unnamed outputs are taken in FART's order."""
    labels = [id2label[output].strip().lower() for output in sorted(id2label)]
    if len(labels) == len(CLASSES) and all(re.fullmatch(r"label_\d", text) for text in labels):
        return list(range(len(CLASSES)))
    if sorted(labels) != sorted(CLASSES):
        message = f"The model's classes are {', '.join(labels):.200}."
        raise InputError(Problem(message, f"Specify one that has {', '.join(CLASSES)}.", name))
    return [labels.index(taste) for taste in CLASSES]
