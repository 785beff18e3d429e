"""The registry of analyses. Each is one `AnalysisSection` subclass in this package."""

from analysis.perception.results import AnalysisSection
from analysis.perception.sections.comparison import ComparisonSection
from analysis.perception.sections.conditions import ConditionsSection
from analysis.perception.sections.distance import DistanceSection, TrackFitSection
from analysis.perception.sections.effects import EffectsSection
from analysis.perception.sections.groups import GroupsSection
from analysis.perception.sections.loudness import LoudnessSection
from analysis.perception.sections.profiles import OverviewSection, ProfilesSection
from analysis.perception.sections.quality import QualitySection, SampleSection
from analysis.perception.sections.reliability import ReliabilitySection
from analysis.perception.sections.sensitivity import SensitivitySection
from analysis.perception.sections.slopes import SlopesSection

# The order of computation, of the finding and of the methods paragraph.
SECTIONS: tuple[type[AnalysisSection], ...] = (
    SampleSection,
    QualitySection,
    ProfilesSection,
    TrackFitSection,
    OverviewSection,
    DistanceSection,
    EffectsSection,
    SlopesSection,
    ReliabilitySection,
    LoudnessSection,
    ConditionsSection,
    SensitivitySection,
    GroupsSection,
    ComparisonSection,
)
