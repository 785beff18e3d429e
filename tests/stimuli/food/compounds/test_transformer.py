import numpy as np
import pandas as pd
import pytest

from stimuli.food.compounds import CLASSES
from tests.stimuli.food.support import PREDICT_COMMAND, run_prediction


@pytest.mark.parametrize("labels", [None, ["Sweet", "Undefined", "Bitter", "Umami", "Sour"]])
def test_transformer_batches_inputs_and_reorders_labels(cli, labels):
    """Uses FART's architecture, RoBERTa, at a minimal size and with random weights."""
    transformers = pytest.importorskip("transformers")
    import torch

    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"CNO()="]
    tokenizer = transformers.RobertaTokenizer(
        {token: index for index, token in enumerate(tokens)}, []
    )
    config = transformers.RobertaConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=514,
        initializer_range=0.5,
        id2label=dict(enumerate(labels or [f"LABEL_{index}" for index in range(5)])),
    )
    torch.manual_seed(0)
    model = transformers.RobertaForSequenceClassification(config).eval()
    model.save_pretrained("tiny")
    command = ("compounds", "predict", cli.write_file("a.csv", "smiles\nC\n"), "--out", "b.csv")
    cli.get_error(*command, "--model", "tiny")
    tokenizer.save_pretrained("tiny")

    smiles = ["C" * 600, *("C" * index + "O" for index in range(40, 0, -1))]
    scores, _ = run_prediction(cli, [*smiles, "C1CC"], "tiny")
    with torch.no_grad():
        inputs = [
            tokenizer(text, return_tensors="pt", truncation=True, max_length=512) for text in smiles
        ]
        unbatched_scores = np.vstack([model(**encoding).logits.softmax(-1) for encoding in inputs])
    columns = [label.lower() for label in labels or CLASSES]
    assert scores[columns].iloc[:-1].to_numpy() == pytest.approx(unbatched_scores, abs=1e-5)
    assert np.ptp(unbatched_scores, axis=0).max() > 0.01
    assert scores.iloc[-1].isna().all()

    model.config.id2label = dict(enumerate("abcde"))
    model.save_pretrained("tiny")
    assert "classes are a, b" in cli.get_error(*command, "--model", "tiny")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_checkpoint_is_scored_in_float32(cli, dtype):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"CO"]
    tokenizer = transformers.RobertaTokenizer(
        {token: index for index, token in enumerate(tokens)}, []
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.RobertaConfig(
        vocab_size=len(tokens), num_hidden_layers=1, num_labels=5, initializer_range=0.5, **sizes
    )
    torch.manual_seed(0)
    model = transformers.RobertaForSequenceClassification(config).eval().to(getattr(torch, dtype))
    model.save_pretrained("half")
    tokenizer.save_pretrained("half")
    cli.write_file("molecules.csv", "smiles\nCCO\n")
    cli.run_command(*PREDICT_COMMAND, "half")
    expected = model.float()(**tokenizer("CCO", return_tensors="pt")).logits.softmax(-1)[0].tolist()
    scores = pd.read_csv("scored.csv").loc[0, list(CLASSES)].tolist()
    assert scores == pytest.approx(expected, abs=1e-6)
