"""The ordered registry from which the results, finding, methods paragraph and report are built.

To add an analysis, subclass `base.TransferSection` in a new module and list it in `SECTIONS`.
"""

from analysis.transfer.sections import correlation, genres, importance, latent, moods, overview
from analysis.transfer.sections.base import TransferSection
from analysis.transfer.sections.text import TextClusters

SECTIONS: tuple[type[TransferSection], ...] = (
    overview.TransferOverview,
    correlation.Correlations,
    importance.Importances,
    overview.DecisionRule,
    latent.LatentStructure,
    overview.Robustness,
    genres.Genres,
    moods.Moods,
    TextClusters,
    overview.DataSummary,
)
# Valid values of `--only`.
PARTS = tuple(dict.fromkeys(section.part for section in SECTIONS if section.part))
