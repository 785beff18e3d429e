"""How often `transfer` makes each claim, on FMA's real MFCCs with synthetic labels.

python -m benchmarks.transfer_nulls DATA_DIRECTORY [--only PART] [--seeds N] [--scenario NAME]

Claims are read from the finding's own sentences. `transfer_scenarios` defines the scenarios.
"""

import tempfile
from pathlib import Path

import click
import pandas as pd

from analysis.core.inference import ALPHA
from analysis.transfer import correlation, importance, transfer
from analysis.transfer.findings import build_finding
from analysis.transfer.results import TransferResults
from analysis.transfer.sections import PARTS
from analysis.transfer.sections.agreement import AgreementSection, list_transferred_tastes
from benchmarks.transfer_scenarios import (
    NULL_SCENARIOS,
    SHARED_SCENARIOS,
    make_corpora,
    read_fma_features,
)

# The phrase that marks each claim in a finding, by part.
CLAIM_PHRASES = {
    "correlation": {"Correlations": "taste carry over for", "Signs": "which is more than noise"},
    "importance": {"Importances": "forests carry over for"},
    "latent": {"CCA": "corpus, the features predict"},
    "text": {
        "Genres": "Genres differ in",
        "Moods": "A taste is linked to",
        "Clusters": "Text clusters differ in",
    },
}


def measure_claims(results: TransferResults, part: str) -> dict[str, float]:
    """Return whether each claim is made, and the fractions of tastes with p < 0.05 and claimed."""
    finding = build_finding(results)
    text = " ".join([finding.headline, *finding.details])
    rates = {name: float(phrase in text) for name, phrase in CLAIM_PHRASES[part].items()}
    for section in results.list_sections(AgreementSection):
        p_values = [test.p for test in section.estimates.values()]
        rates["Tastes with p < 0.05"] = sum(p < ALPHA for p in p_values) / len(p_values)
        rates["Tastes claimed"] = len(list_transferred_tastes(section.transfer)) / len(p_values)
    return rates


@click.command(help=__doc__)
@click.argument("data_directory", type=click.Path(exists=True, path_type=Path))
@click.option("--only", "part", type=click.Choice(PARTS), default="correlation")
@click.option("--seeds", "seed_count", default=30)
@click.option("--scenario", "scenarios", multiple=True, default=NULL_SCENARIOS + SHARED_SCENARIOS)
@click.option("--forests", "forest_count", default=importance.BOOTSTRAP_COUNT)
def main(
    data_directory: Path, part: str, seed_count: int, scenarios: list[str], forest_count: int
) -> None:
    features, importance.BOOTSTRAP_COUNT = read_fma_features(data_directory), forest_count
    # No claim depends on the intervals or the stability check.
    correlation.RESAMPLE_COUNT = correlation.SUBSAMPLE_COUNT = 2
    with tempfile.TemporaryDirectory() as directory:
        files = Path(directory, "small.parquet"), Path(directory, "large.parquet")
        for scenario in scenarios:
            runs = []
            for seed in range(seed_count):
                for table, file in zip(make_corpora(features, scenario, seed), files, strict=True):
                    table.to_parquet(file)
                results = transfer(*files, only=part, permutations=399, seed=seed)
                runs.append(measure_claims(results, part))
            rates = (f"{name} {rate:.1%}" for name, rate in pd.DataFrame(runs).mean().items())
            print(f"{scenario}: {', '.join(rates)}", flush=True)


if __name__ == "__main__":
    main()
