"""The finding, methods paragraph and terminal summary, assembled from the sections."""

from analysis.core.formatting import format_count, format_list
from analysis.core.results import Finding
from analysis.transfer.sections.agreement import AgreementSection
from analysis.transfer.sections.base import CorpusComparison

TITLE = "Transfer between two corpora"


def describe_corpora(results: CorpusComparison) -> str:
    small, large = (
        format_count(corpus.tracks, "track")
        + (f" ({corpus.rows:,} segments)" * (corpus.rows > corpus.tracks))
        for corpus in results.corpora.values()
    )
    features = format_count(len(results.features.compared), "shared feature")
    return f"{small} against {large}, on {features}"


def _describe_overlap(results: CorpusComparison) -> list[str]:
    overlap = results.overlap
    if not overlap.tracks:
        return []
    tracks = format_count(overlap.tracks, "labelled track")
    clause = f"The corpora have {tracks} in common, by ID or by features"
    if not results.list_sections(AgreementSection):
        return [f"{clause}."]
    if results.as_paper:
        return [f"{clause}. The paper's method keeps them in both, which inflates the agreement."]
    removals = [f"{n:,} from the {name} corpus" for name, n in overlap.removed.items() if n]
    outcome = f"left out {format_list(removals)}, so that none was in both"
    return [f"{clause}. The transfer tests {outcome}."]


def _describe_data_sources(results: CorpusComparison) -> list[str]:
    """Return the sentences that both the cautions and the methods paragraph state."""
    sentences = []
    for name, corpus in results.corpora.items():
        if corpus.synthetic_audio:
            sentences.append(f"The {name} corpus has synthetic audio, generated and not recorded.")
        if corpus.model_labelled:
            sentences.append(f"The {name} corpus is model-labelled.")
    return sentences + _describe_overlap(results)


def build_finding(results: CorpusComparison) -> Finding:
    cautions = _describe_data_sources(results)
    if results.as_paper:
        cautions.append(
            "This is the paper's method, for checking its printed numbers. It treats features and "
            "segments as independent, so its p-values are far too small, even in noise. Draw "
            "conclusions from the default method."
        )
    headline, *details = (text for section in results.sections for text in section.findings)
    caveats = [text for section in results.sections for text in section.caveats]
    return Finding(headline, caveats + details, cautions)


def describe_methods(results: CorpusComparison) -> str:
    sentences = [f"We compared {describe_corpora(results)}.", *_describe_data_sources(results)]
    if results.as_paper:
        sentences.append("Following Spanio, Frezzato and Rodà, each segment was one observation.")
    elif any(corpus.rows > corpus.tracks for corpus in results.corpora.values()):
        sentences.append("Segments were averaged by track.")
    sentences.append("Each taste used the tracks labelled for it.")
    sentences += [text for section in results.sections for text in section.methods]
    return " ".join(sentences)


def format_summary(results: CorpusComparison) -> str:
    lines = [f"{TITLE}: {describe_corpora(results)}"]
    for name, corpus in results.corpora.items():
        if corpus.rows_left_out:
            rows = format_count(corpus.rows_left_out, "row")
            lines.append(f"Left out of the {name} corpus for lack of features: {rows}.")
    for reason, names in results.features.left_out.items():
        lines.append(f"Left out because {reason}: {format_count(len(names), 'feature')}.")
    lines += [line for section in results.sections for line in section.exclusions]
    finding = build_finding(results)
    lines += [*finding.cautions, "", finding.headline, *finding.details]
    lines += [line for section in results.sections for line in section.summary_lines]
    return "\n".join(line.rstrip() for line in lines).replace("ρ", "rho")
