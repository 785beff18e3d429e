"""The `power` command."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from analysis.commands import options as shared
from analysis.commands.console import print_summary
from analysis.commands.options import PATH
from analysis.commands.study_store import open_ratings_source

_READ_OPTIONS = (
    "targets",
    "scale_order",
    "block",
    "rating_range",
    "missing_values",
    "choice_values",
)
_POWER_ONLY_OPTIONS = ("scales", "wanted")
_PRECISION_OPTIONS = ("participants", "tracks", "per_participant", "seed")


def _parse_counts(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    parts: list[Any] = text.split(",") if text else []
    return [click.IntRange(1).convert(part, option, context) for part in parts]


_counts_option = partial(click.option, metavar="N,N", callback=_parse_counts)


@click.command()
@shared.output_options
@shared.default_option(
    "--design",
    type=click.Choice(["study", "paper"]),
    default="study",
    help="The study as it is run, or the paper's simulation.",
)
@click.option(
    "--assume",
    type=click.Choice(["observed", "paper"]),
    help="Effects refitted from the paper's ratings, or its prior ones.  [default: observed]",
)
@_counts_option("--participants", help="[default: 20 to 120 in tens]")
@_counts_option("--tracks", help="The first is the design's.  [default: 20, or the pilot's]")
@click.option(
    "--per-participant", type=click.IntRange(1), help="Tracks each.  [default: 10, or the pilot's]"
)
@click.option("--scales", type=click.IntRange(1, 30), help="[default: 5; 1 with --design paper]")
@click.option("--slope", type=click.FloatRange(0, 10), help="Assume this slope on every scale.")
@click.option("--same-tracks", is_flag=True, help="The earlier tracks again, not new ones.")
@shared.default_option(
    "--wanted",
    type=click.FloatRange(0.1, 0.99),
    default=0.8,
    help="The power to reach on every scale, after Holm's adjustment.",
)
@shared.default_option("--simulations", type=click.IntRange(1, 1_000_000), default=1000)
@click.option("--curve-only", is_flag=True, help="Simulate only the sizes that were asked for.")
@click.option("--jobs", type=click.IntRange(1), help="Processes.  [default: one per core]")
@click.option("--pilot", type=PATH, metavar="SOURCE", help="Take the effects from these ratings.")
@click.option("--study", "slug", metavar="SLUG", help="Take a stored study as the pilot.")
@click.option(
    "--reliability",
    type=click.FloatRange(0.1, 0.99),
    help="Plan for track means this reliable.  [default: 0.8]",
)
@click.option(
    "--margin",
    type=click.FloatRange(0, min_open=True),
    metavar="POINTS",
    help="Plan for 95% intervals of this half-width.  [default: a tenth of the scale]",
)
@shared.reading_options
@shared.table_options
def power(
    out: Path,
    no_report: bool,
    design: str,
    assume: str | None,
    pilot: Path | None,
    slug: str | None,
    reliability: float | None,
    margin: float | None,
    **options: Any,
) -> None:
    """Estimate how many participants and tracks a study needs.

    It gives the participants needed to detect that ratings follow the targets. Without a pilot,
    --targets sets the tracks and the scales. For a pilot without targets, it gives the participants
    that make the track means reliable and their intervals narrow.

    \b
    Examples:
      seasoning power --participants 30,49,80 --tracks 20 --out plan
      seasoning power --targets targets.csv --out plan
      seasoning power --pilot export --same-tracks --out plan
      seasoning power --study pilot --reliability 0.9 --margin 0.5 --out plan
    """
    reading = {name: options.pop(name) for name in _READ_OPTIONS}
    targets, scale_order, *pilot_options = reading.values()
    has_pilot = bool(pilot or slug)
    has_precision_target = reliability is not None or margin is not None
    if sum(map(bool, (pilot, slug, assume))) > 1:
        raise click.UsageError("Give only one of --pilot, --study and --assume.")
    if not has_pilot and any(pilot_options):
        raise click.UsageError(
            "--block, --range, --missing-values and --choice-values describe a --pilot."
        )
    if scale_order and not (has_pilot or targets):
        raise click.UsageError("--scale-order needs a --pilot or --targets.")
    if targets and not has_pilot and (design == "paper" or options["scales"]):
        raise click.UsageError("--targets sets the scales, so leave out --scales and --design.")
    needs_slope = options["slope"] is not None or design == "paper"
    if has_precision_target and (needs_slope or not has_pilot):
        raise click.UsageError(
            "--reliability and --margin need a --pilot or --study, and no --slope or --design."
        )
    from analysis.core.progress import display_progress
    from analysis.perception.study import ReadOptions
    from analysis.power.assumptions import ASSUMPTIONS, apply_targets
    from analysis.power.output import format_summary, write_plan
    from analysis.power.pilot import from_pilot, read_pilot
    from analysis.power.planning import PowerPlan, plan
    from analysis.power.precision import PrecisionPlan, plan_precision

    with ExitStack() as stack:
        assumptions = ASSUMPTIONS[assume] if assume else None
        progress = stack.enter_context(display_progress())
        if has_pilot:
            source = stack.enter_context(open_ratings_source(pilot, slug))
            pilot_data = read_pilot(source, ReadOptions(**reading))
        elif targets:
            base_assumptions = assumptions or ASSUMPTIONS["observed"]
            assumptions = apply_targets(base_assumptions, targets, scale_order)
        result: PowerPlan | PrecisionPlan
        if has_precision_target or (has_pilot and not (pilot_data.has_targets or needs_slope)):
            sizes = {name: options[name] for name in _PRECISION_OPTIONS}
            result = plan_precision(pilot_data, reliability=reliability, margin=margin, **sizes)
            result = replace(result, notes=result.notes + _describe_unused_options())
        else:
            assumptions = from_pilot(pilot_data) if has_pilot else assumptions
            result = plan(assumptions, as_paper=design == "paper", **options, progress=progress)
        write_plan(result, out, report=not no_report, progress=progress)
    print_summary(format_summary(result), out, no_report)


def _describe_unused_options() -> list[str]:
    context = click.get_current_context()
    return [
        f"--{name} was not used: it concerns the power to detect a slope."
        for name in _POWER_ONLY_OPTIONS
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    ]
