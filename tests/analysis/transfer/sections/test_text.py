import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import silhouette_score

from analysis.core.inference import NotEstimableError
from analysis.transfer.sections.text import build_documents, cluster_texts
from tests.analysis.transfer.support import make_sample


def test_clusters_recover_planted_topics():
    rng, topic = np.random.default_rng(0), np.repeat(np.arange(8), np.arange(30, 14, -2))
    texts = [f"the genre{t} style{t} mood{t} extra{rng.integers(3)}" for t in topic]
    y = np.append(topic, 99.0)
    result = cluster_texts(make_sample(y[:, None], y), [*texts, ""], seed=1)
    assert result.clusters["sweet"].tolist() == pytest.approx(list(range(8)))
    assert all(f"genre{t}" in terms for t, terms in enumerate(result.clusters["top_terms"]))
    vectors = TfidfVectorizer(ngram_range=(1, 2), min_df=5, max_df=0.95).fit_transform(
        t[4:] for t in texts
    )
    assert result.silhouette == pytest.approx(silhouette_score(vectors, topic))
    with pytest.raises(NotEstimableError, match="too little"):
        cluster_texts(make_sample(y[:, None], y), ["the same words"] * len(y), seed=1)


def test_document_does_not_repeat_text_per_segment():
    description, keywords = pd.Series(["a", "a", "b", "c"]), pd.Series(['["k", "l"]'] * 4)
    assert build_documents(description, keywords, np.array([0, 0, 0, -1])) == ["a b k l"]
