"""`seasoning label`: train a taste labeller on rated music, and apply it to a corpus."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from analysis.commands.console import print_text
from analysis.commands.options import PATH, rating_options, validate_results_option
from analysis.commands.study_store import get_study_store
from stimuli.commands.features import (
    chroma_option,
    default_option,
    display_audio_progress,
    mfcc_option,
)

BASE_MODEL = "MIT/ast-finetuned-audioset-10-10-0.4593"
_CORPUS_ARGUMENT = click.argument("corpus", type=PATH, nargs=-1, required=True)


@click.group("label")
def label_group() -> None:
    """Train a taste labeller, or label a corpus with one.

    Example: seasoning label train my-export --out labeller
    """


@label_group.command("train")
@_CORPUS_ARGUMENT
@click.option(
    "--out",
    metavar="MODEL",
    type=PATH,
    required=True,
    callback=validate_results_option,
    help="The directory to write.",
)
@default_option(
    "--backend",
    type=click.Choice(["features", "ast"]),
    default="features",
    help="A regression on the features, or the paper's transformer.",
)
@click.option("--audio", metavar="DIR", type=PATH, help="The study directory, or the music.")
@rating_options
@chroma_option
@mfcc_option
@default_option("--folds", type=click.IntRange(2, 100), default=5, help="By track.")
@default_option("--base", default=BASE_MODEL, help="The AST's name or directory.")
@default_option("--epochs", type=click.IntRange(1), default=10, help="For the AST.")
@default_option(
    "--learning-rate", type=click.FloatRange(1e-8, 0.1), default=5e-5, help="For the AST."
)
@default_option("--seed", type=click.IntRange(0, 2**32), default=1, help="For the folds.")
def run_training(
    corpus: tuple[Path, ...],
    out: Path,
    backend: str,
    audio: Path | None,
    block: tuple[str, ...],
    scale_order: tuple[str, ...],
    rating_range: tuple[float, float] | None,
    chroma: int,
    mfcc: int,
    folds: int,
    base: str,
    epochs: int,
    learning_rate: float,
    seed: int,
) -> None:
    """Learn tastes from rated music, and say how well.

    CORPUS is a table of features with taste columns, which may have gaps; or a table of features
    and a table of each track's tastes; or a study's export directory, whose clips are then
    measured. Other tables of ratings need --range or --scale-order. --chroma and --mfcc must match
    the table that you will label.

    \b
    Examples:
      seasoning label train export --audio my-study --out labeller
      seasoning label train features.csv tastes.csv --out labeller
    """
    uses_audio = backend == "ast"
    if not uses_audio and base != BASE_MODEL:
        raise click.UsageError("--base goes with --backend ast.")
    from stimuli.audio.features.settings import FeatureSettings
    from stimuli.audio.labelling import examples, ridge, training, validation
    from stimuli.extras import require_extra

    if uses_audio:
        require_extra("neural", purpose="The transformer")
    settings = FeatureSettings(chroma_bins=chroma, mfccs=mfcc)
    with display_audio_progress() as progress, ExitStack() as stack:
        if block or scale_order or rating_range or any(map(examples.is_export, corpus)):
            if len(corpus) > 1:
                raise click.UsageError("Give one study's ratings, and its clips with --audio.")
            from analysis.perception.study import ReadOptions
            from stimuli.audio.labelling import rated_clips

            read_options = ReadOptions(
                scale_order=scale_order, rating_range=rating_range, block=block
            )
            audio_store = get_study_store().get_audio_directory()
            training_set = rated_clips.read_rated_clips(corpus[0], read_options, audio, audio_store)
            if not uses_audio:
                training_set = rated_clips.extract_clip_features(training_set, settings, progress)
        else:
            training_set = examples.read_corpus_examples(list(corpus), uses_audio, audio)
            if not uses_audio and settings != FeatureSettings():
                training_set = examples.select_compatible_features(training_set, settings)
        labeller: validation.Labeller = ridge.RidgeLabeller(seed)
        if uses_audio:
            from stimuli.audio.labelling.transformer import TrainableAstLabeller

            cache_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            labeller = TrainableAstLabeller(base, cache_directory, epochs, learning_rate, seed)
        metadata = training.train_labeller(
            labeller, backend, training_set, out, folds, seed, progress
        )
    print_text("\n".join([*training.format_training_summary(metadata), "", f"Wrote {out}"]))


@label_group.command("apply")
@_CORPUS_ARGUMENT
@click.option("--model", type=PATH, required=True, help="The directory that `label train` wrote.")
@click.option("--out", type=PATH, required=True, help="The table to write (.csv or .parquet).")
@click.option("--audio", metavar="DIR", type=PATH, help="For the AST: the music, if it has moved.")
def run_labelling(corpus: tuple[Path, ...], model: Path, out: Path, audio: Path | None) -> None:
    """Add model-labelled tastes to every segment of a corpus.

    \b
    Example:
      seasoning label apply features.csv --model labeller --out corpus.csv
    """
    from analysis.core.formatting import format_count, format_list
    from stimuli.audio.labelling import applying

    with display_audio_progress() as progress:
        labeller = applying.load_labeller(model)
        row_count = applying.apply_labeller(list(corpus), labeller, out, audio, progress)
    segments, tastes = format_count(row_count, "segment"), format_list(labeller.tastes)
    headline = f"Model-labelled {segments} for {tastes}."
    print_text("\n".join([headline, *labeller.notes, "", f"Wrote {out}"]))
