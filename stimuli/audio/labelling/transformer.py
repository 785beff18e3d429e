"""The paper's labeller: an Audio Spectrogram Transformer with a regression head.

The network's input is about 10 s long. A segment is covered by evenly spaced windows. Each
window is trained on the segment's labels, and the segment's prediction is the mean over its
windows.
"""

import copy
import math
import warnings
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from transformers import ASTFeatureExtractor, ASTForAudioClassification
from transformers.utils import logging

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback, track_progress
from stimuli.audio.formats.streaming import read_excerpts
from stimuli.audio.labelling.validation import Array, SegmentInputs
from stimuli.audio.sound import attribute_errors_to_file, resample_signal
from stimuli.extras import select_torch_device

_BATCH_SIZE = 4
# The feature extractor's framing, in samples.
_FRAME_LENGTH, _HOP_LENGTH = 400, 160
# An explicit attention implementation stops a config from requesting remote code.
# Without `dtype`, a float16 checkpoint stays float16 and rejects float32 input.
_LOAD_OPTIONS = {"use_safetensors": True, "attn_implementation": "sdpa", "dtype": torch.float32}


class AstLabeller:
    """`name` is a directory or a Hugging Face model ID. Reads only JSON and safetensors."""

    def __init__(self, name: str) -> None:
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        load_network: Any = ASTForAudioClassification.from_pretrained
        try:
            self._network, info = load_network(name, output_loading_info=True, **_LOAD_OPTIONS)
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._extractor = ASTFeatureExtractor.from_pretrained(name)
        except Exception as error:  # Downloads, configs and weights raise unrelated error types.
            cause = str(error).partition("\n")[0]
            message = f"The transformer can't be loaded ({cause:.200})."
            remedy = "Check the name and your connection, or name a directory with the model."
            raise InputError(Problem(message, remedy, name)) from error
        self._missing_keys = set(info["missing_keys"])
        if any(not key.startswith("classifier") for key in self._missing_keys):
            message = "The weights are not those of an Audio Spectrogram Transformer."
            raise InputError(Problem(message, "Name such a model with --base.", name))
        self._parameters: dict[str, Array] = {}

    @classmethod
    def load_parameters(cls, directory: Path, stored: dict[str, Any], taste_count: int) -> Self:
        model = cls(str(directory))
        if model._missing_keys or model._network.config.num_labels != taste_count:
            raise ValueError(f"The network has no head with {taste_count} outputs.")
        for key in ("mean", "sd", "lowest", "highest"):
            model._parameters[key] = np.asarray_chkfinite(stored[key], float).reshape(taste_count)
        return model

    def save_parameters(self, directory: Path) -> dict[str, Any]:
        self._network.save_pretrained(directory)
        self._extractor.save_pretrained(directory)
        return {key: values.tolist() for key, values in self._parameters.items()}

    def predict_labels(self, segments: SegmentInputs, progress: ProgressCallback) -> Array:
        device, parameters = select_torch_device(), self._parameters
        network = self._network.to(device).eval()
        scores = np.empty((len(segments.piece_ids), len(parameters["mean"])))
        segment_windows = self._iterate_windows(segments)
        with torch.inference_mode():
            for row, windows in track_progress(segment_windows, len(scores), "Scoring", progress):
                batches = torch.from_numpy(windows).split(_BATCH_SIZE)
                outputs = torch.cat([network(batch.to(device)).logits for batch in batches])
                scores[row] = outputs.mean(dim=0).cpu().numpy()
        labels = scores * parameters["sd"] + parameters["mean"]
        return np.clip(labels, parameters["lowest"], parameters["highest"])

    def _iterate_windows(self, segments: SegmentInputs) -> Iterator[tuple[int, Array]]:
        """Yield each segment's row position and spectrograms, reading each file once."""
        rate = self._extractor.sampling_rate
        window_length = _FRAME_LENGTH + _HOP_LENGTH * (self._extractor.max_length - 1)
        locations = segments.inputs.reset_index(drop=True).sort_values("start")
        for path, rows in locations.groupby("path"):
            spans = list(zip(rows["start"], rows["end"], strict=True))
            may_end_early = rows["may_end_early"].all()
            excerpts = read_excerpts(path, spans, mono=True, may_end_early=may_end_early)
            with attribute_errors_to_file(path):
                for row, (samples, source_rate) in zip(rows.index, excerpts, strict=True):
                    signal = resample_signal(samples[:, 0], source_rate, rate)
                    signal = np.pad(signal, (0, max(0, _FRAME_LENGTH - len(signal))))
                    last_start = max(0, len(signal) - window_length)
                    window_count = math.ceil(len(signal) / window_length)
                    starts = np.linspace(0, last_start, window_count).astype(int)
                    windows = [signal[start : start + window_length] for start in starts]
                    spectrograms = self._extractor(windows, sampling_rate=rate, return_tensors="np")
                    yield row, spectrograms["input_values"].astype(np.float32)


class TrainableAstLabeller(AstLabeller):
    """Caches spectrograms in `cache_directory` for all epochs and folds."""

    def __init__(
        self, name: str, cache_directory: Path, epochs: int, learning_rate: float, seed: int
    ) -> None:
        super().__init__(name)
        self._base_network, self._cache_directory = self._network, cache_directory
        self._epochs, self._learning_rate, self._seed = epochs, learning_rate, seed

    def _get_cache_path(self, key: int) -> Path:
        return self._cache_directory / f"{key}.npy"

    def _iterate_windows(self, segments: SegmentInputs) -> Iterator[tuple[int, Array]]:
        keys = segments.inputs.index
        uncached = segments[np.array([not self._get_cache_path(key).exists() for key in keys])]
        for row, windows in super()._iterate_windows(uncached):
            np.save(self._get_cache_path(uncached.inputs.index[row]), windows)
        return ((row, np.load(self._get_cache_path(key))) for row, key in enumerate(keys))

    def fit_model(self, segments: SegmentInputs, labels: Array, progress: ProgressCallback) -> None:
        self._parameters = {"mean": np.nanmean(labels, 0), "sd": np.nanstd(labels, 0)}
        self._parameters |= {"lowest": np.nanmin(labels, 0), "highest": np.nanmax(labels, 0)}
        z_scores = (labels - self._parameters["mean"]) / np.maximum(self._parameters["sd"], 1e-12)
        device = select_torch_device()
        targets = torch.tensor(z_scores, dtype=torch.float32, device=device)
        window_keys = [
            (row, index)
            for row, spectrograms in self._iterate_windows(segments)
            for index in range(len(spectrograms))
        ]
        paths = [self._get_cache_path(key) for key in segments.inputs.index]
        generator, batches = np.random.default_rng(self._seed), list[Any]()
        for _ in range(self._epochs):
            shuffled_keys = generator.permutation(window_keys).tolist()
            batches += batched(shuffled_keys, _BATCH_SIZE, strict=False)

        torch.manual_seed(self._seed)
        self._network = network = self._copy_with_new_head(labels.shape[1]).to(device).train()
        optimiser = torch.optim.AdamW(network.parameters(), self._learning_rate)
        warmup_step_count = max(1, len(batches) // 10)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / warmup_step_count, 1 - step / len(batches))
        )
        for batch in track_progress(batches, len(batches), "Training", progress):
            windows = np.stack([np.load(paths[row], mmap_mode="r")[index] for row, index in batch])
            batch_targets = targets[[row for row, _ in batch]]
            outputs = network(torch.from_numpy(windows).to(device)).logits
            has_label = batch_targets.isfinite()
            torch.nn.functional.mse_loss(outputs[has_label], batch_targets[has_label]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()

    def _copy_with_new_head(self, output_count: int) -> Any:
        """Copy the base network with a zero-initialised head, which predicts each taste's mean."""
        network = copy.deepcopy(self._base_network)
        network.config.num_labels = network.num_labels = output_count
        network.classifier.dense = torch.nn.Linear(network.config.hidden_size, output_count)
        for parameter in network.classifier.dense.parameters():
            torch.nn.init.zeros_(parameter)
        return network
