"""Section on unsupervised clusters of descriptions and keywords, and their mean tastes."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.core.formatting import format_count, format_number
from analysis.core.inference import Array, NotEstimableError, require_estimable
from analysis.core.report import Block, Paragraph, Section
from analysis.core.results import tabulate_results
from analysis.transfer import rank_tests
from analysis.transfer.rank_tests import compute_mean_tastes, encode_one_hot
from analysis.transfer.resampling import create_rng, subsample_rows
from analysis.transfer.samples import CorpusSample, run_taste_tests
from analysis.transfer.sections import formatting
from analysis.transfer.sections.base import SectionInputs, TransferSection
from analysis.transfer.sections.formatting import build_table, describe_rank_tests, make_columns
from analysis.transfer.tags import split_list

CLUSTER_COUNT = 8
MAX_TERMS = 500
TOP_TERM_COUNT = 8
MIN_DOCUMENTS = 20


@dataclass(frozen=True)
class TextClustering:
    """`clusters` has the size, top terms and mean tastes of each cluster, largest first."""

    documents: int
    terms: int
    silhouette: float
    clusters: pd.DataFrame
    tests: rank_tests.RankTests


class TextClusters(TransferSection):
    part = "text"
    title = "Text"
    skipped_entries = {"text": None}

    def compute_result(self, inputs: SectionInputs) -> None:
        description, keywords = inputs.metadata["description"], inputs.metadata["keywords"]
        if description is None and keywords is None:
            raise NotEstimableError("The large corpus has no descriptions or keywords.")
        texts = build_documents(description, keywords, inputs.large.sample_rows)
        self.clustering = result = cluster_texts(inputs.large.sample, texts, seed=inputs.seed)
        self.json_entries["text"] = result
        self.tables["text_clusters"] = result.clusters
        self.tables["text_tests"] = tabulate_results(result.tests, "taste")
        self.findings = [describe_rank_tests("text clusters", result.tests, inputs.as_paper)]
        self.methods = [
            f"Texts were clustered by k-means (k = {CLUSTER_COUNT}) on TF-IDF weights of at most "
            f"{MAX_TERMS} words and word pairs, and the clusters compared by Kruskal–Wallis tests "
            "(Holm's correction over tastes)."
        ]

    def build_report_sections(self) -> list[Section]:
        result, table, unit = self.clustering, self.clustering.clusters, self.results.unit
        introduction = (
            f"k-means divided the texts of {format_count(result.documents, unit)} into "
            f"{len(table)} clusters, as it would any texts. The silhouette is "
            f"{format_number(result.silhouette, 3)}: near 0 they overlap, and near 1 they stand "
            "apart."
        )
        mean_columns = make_columns("cluster") | {f"{unit.title()}s": "n"}
        mean_columns |= make_columns(*table.columns.intersection(self.results.tastes))
        caption = "Kruskal–Wallis tests across clusters"
        blocks: list[Block] = [
            Paragraph(introduction),
            build_table("What each cluster is about", table, make_columns("cluster", "top_terms")),
            build_table("Mean tastes by cluster", table, mean_columns),
            *formatting.build_estimate_blocks(caption, result.tests, formatting.RANK_TEST_COLUMNS),
            Paragraph(formatting.EPSILON_NOTE, "aside"),
        ]
        return [Section(self.title, blocks)]


def build_documents(
    description: pd.Series | None, keywords: pd.Series | None, sample_rows: Array
) -> list[str]:
    """Return one text per sample row. A cell repeated across a track's segments is used once."""
    texts: list[list[str]] = [[] for _ in range(sample_rows.max() + 1)]
    for cells in (description, keywords):
        row_cells = [] if cells is None else zip(sample_rows.tolist(), cells.tolist(), strict=True)
        for row, cell in dict.fromkeys(row_cells):
            if row >= 0:
                texts[row] += split_list(cell) if cells is keywords else [cell]
    return [" ".join(parts) for parts in texts]


def cluster_texts(sample: CorpusSample, texts: list[str], *, seed: int) -> TextClustering:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import silhouette_score

    rows = np.flatnonzero([bool(text.strip()) for text in texts])
    skip_reason = "There is too little text, or too little variety in it, to cluster."
    vectorizer = TfidfVectorizer(
        max_features=MAX_TERMS, ngram_range=(1, 2), min_df=5, max_df=0.95, stop_words="english"
    )
    try:
        vectors = vectorizer.fit_transform([texts[row] for row in rows])
    except ValueError as error:  # The vocabulary is empty.
        raise NotEstimableError(skip_reason) from error
    # All-zero vectors would form a spurious cluster.
    rows, vectors = rows[vectors.getnnz(axis=1) > 0], vectors[vectors.getnnz(axis=1) > 0]
    require_estimable(len(rows) >= MIN_DOCUMENTS, skip_reason)

    rng = create_rng(seed, "text")
    # The warning means that there are fewer distinct texts than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(CLUSTER_COUNT, n_init=10, random_state=int(rng.integers(2**31))).fit(vectors)
    sizes = np.bincount(model.labels_, minlength=CLUSTER_COUNT)
    order = np.argsort(-sizes, kind="stable")
    assignments, order = np.argsort(order)[model.labels_], order[sizes[order] > 0]
    silhouette_rows = subsample_rows(len(rows), rng)
    require_estimable(len(np.unique(assignments[silhouette_rows])) > 1, skip_reason)

    terms, shares = vectorizer.get_feature_names_out(), encode_one_hot(assignments, len(order))
    table = pd.DataFrame({"cluster": np.arange(len(order)) + 1, "n": sizes[order]})
    table["top_terms"] = [_format_top_terms(model.cluster_centers_[k], terms) for k in order]
    table = table.join(compute_mean_tastes(sample, encode_one_hot(rows, len(texts)).T @ shares))

    def test_taste(taste: str) -> rank_tests.RankTest:
        names = table["cluster"].astype(str).tolist()
        labels = rank_tests.group_labels(sample.get_labels(taste)[rows], shares, names)
        return rank_tests.run_kruskal_wallis(labels)

    silhouette = float(silhouette_score(vectors[silhouette_rows], assignments[silhouette_rows]))
    tests = run_taste_tests(test_taste, sample, unusable_last=True)
    return TextClustering(len(rows), len(terms), silhouette, table, tests)


def _format_top_terms(centroid: Array, terms: Array) -> str:
    indices = np.argsort(-centroid.round(9), kind="stable")[:TOP_TERM_COUNT]
    return ", ".join(terms[indices[centroid[indices] > 1e-9]])
