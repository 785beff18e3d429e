"""Base class of the sections that test agreement between the corpora, one taste at a time.

A claim requires a Holm-adjusted p below `ALPHA`. The paper's method makes no claim, because its
p-values treat features and segments as independent.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import ClassVar

import pandas as pd

from analysis.core.cells import make_estimate_cell
from analysis.core.formatting import format_interval, format_list, format_number, format_p_value
from analysis.core.inference import ALPHA, Unavailable
from analysis.core.report import Block
from analysis.core.results import tabulate_results
from analysis.transfer.correlation import TransferTest
from analysis.transfer.resampling import select_estimated
from analysis.transfer.sections import formatting
from analysis.transfer.sections.base import TransferSection
from analysis.transfer.sections.formatting import Columns, serialize_estimates

TransferTests = dict[str, TransferTest | Unavailable]


def list_transferred_tastes(tests: TransferTests) -> list[str]:
    estimates = select_estimated(tests)
    return [taste for taste, test in estimates.items() if test.rho > 0 and test.p_holm < ALPHA]


def group_tastes(tastes: list[str], get_key: Callable[[str], str]) -> dict[str, str]:
    """Map each non-empty result of `get_key` to the formatted list of its `tastes`."""
    tastes_by_key = defaultdict(list)
    for taste in tastes:
        tastes_by_key[get_key(taste)].append(taste)
    return {key: format_list(group) for key, group in tastes_by_key.items() if key}


def build_transfer_blocks(caption: str, tests: TransferTests) -> list[Block]:
    columns: Columns = {
        "ρ\n95% interval": make_estimate_cell("rho", 3),
        "p": "p",
        "Holm p": "p_holm",
    }
    if any(pd.notna(test.chance) for test in select_estimated(tests).values()):
        columns["Chance"] = "chance"
    return formatting.build_estimate_blocks(caption, tests, columns)


def format_range(values: list[float]) -> str:
    low, high = format_number(min(values)), format_number(max(values))
    return low if low == high else f"{low} to {high}"


class AgreementSection(TransferSection):
    """Transfer tests by taste, on all features and `without_spectral` features."""

    # Grammatical subject of the verdict sentence.
    subject: ClassVar[str]
    # Report columns for the tests whose maximum is a taste's p.
    p_columns: ClassVar[Columns] = {"Held out": "p_held_out", "Unrelated links": "p_unrelated"}

    def store_tests(self, tests: TransferTests, ablated_tests: TransferTests) -> None:
        """Set the outputs that both kinds of transfer have."""
        self.transfer, self.without_spectral = tests, ablated_tests
        self.estimates: dict[str, TransferTest] = select_estimated(tests)
        key, title = f"{self.part}_transfer", f"{self.title} transfer"
        self.json_entries[key] = serialize_estimates(tests, TransferTest)
        self.json_entries["without_spectral"] = {
            key: serialize_estimates(ablated_tests, TransferTest)
        }
        self.tables[key] = tabulate_results(tests, "taste")
        self.tables[f"{key}_without_spectral"] = tabulate_results(ablated_tests, "taste")
        self.findings = self._describe_tests()
        self.ablation_blocks = build_transfer_blocks(f"{title} without them", ablated_tests)
        self.summary_lines = ["", f"{title:20}  {'rho':>6}  {'95% interval':16}  {'p':8}  Holm p"]
        for taste, test in self.estimates.items():
            estimate = f"{format_number(test.rho, 3):>6}  {format_interval(test.low, test.high):16}"
            p_values = f"{format_p_value(test.p):8}  {format_p_value(test.p_holm)}"
            self.summary_lines.append(f"{taste:20}  {estimate}  {p_values}")

    def _describe_tests(self) -> list[str]:
        if not self.estimates:
            return [f"The features' {self.part}s could not be compared for any taste."]
        rho_range = format_range([test.rho for test in self.estimates.values()])
        statistic = f"ρ between the features' {self.part}s is {rho_range}"
        if self.results.as_paper:
            return [f"By the paper's method, {statistic}, which does not establish transfer."]
        transferred = list_transferred_tastes(self.transfer)
        rejected = [taste for taste in self.estimates if taste not in transferred]
        clause = f"{self.subject} carry over"
        verdict = f"There is no evidence that {clause} from one corpus to the other"
        if transferred:
            verdict = f"{clause.capitalize()} for {format_list(transferred)}"
            verdict += f"; for {format_list(rejected)} there is no clear evidence" * bool(rejected)
        statistic = f"ρ is {rho_range}{self.describe_chance()}"
        sentences = [f"{verdict}.", f"Between the features' {self.part}s, {statistic}."]
        reasons = group_tastes(rejected, self._explain_rejection)
        sentences += [f"For {tastes}, {reason}." for reason, tastes in reasons.items()]
        if outcomes := group_tastes(transferred, self._describe_ablation):
            clauses = "; it ".join(f"{verb} for {tastes}" for verb, tastes in outcomes.items())
            sentences.append(f"Without MFCCs and the other spectral features, this {clauses}.")
        return sentences

    def describe_chance(self) -> str:
        """Return a clause on the chance level, to follow the range of ρ."""
        return ""

    def _explain_rejection(self, taste: str) -> str:
        """Name the first test that `taste` failed, or return "" if that is the held-out test."""
        test = self.estimates[taste]
        if test.p_held_out >= ALPHA:
            return ""
        if test.rho <= 0:
            return "ρ is not above 0"
        if test.p_unrelated >= ALPHA:
            return "unrelated links often agree as closely"
        if test.p_shuffled >= ALPHA:
            return "shuffled labels often agree as closely"
        return "p is under 0.05 only before Holm's correction"

    def _describe_ablation(self, taste: str) -> str:
        if taste in list_transferred_tastes(self.without_spectral):
            return "holds"
        is_tested = taste in select_estimated(self.without_spectral)
        return "is not shown" if is_tested else "could not be tested"
