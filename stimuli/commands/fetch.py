"""`seasoning fetch`: download published material."""

from pathlib import Path

import click

from analysis.commands.console import print_text
from analysis.commands.options import PATH
from analysis.core.progress import display_progress


@click.command("fetch")
@click.argument("resource", type=click.Choice(["paper", "fart", "zenodo"]))
@click.argument("directory", metavar="DIR", type=PATH)
@click.option(
    "--from",
    "mirror",
    metavar="URL",
    help="A mirror with the layout of the original site. Checksums are verified either way.",
)
@click.option("--doi", help="For zenodo: another record than the authors' release.")
@click.option("--only", metavar="PATTERN", multiple=True, help="For zenodo: files such as 'food*'.")
def fetch_resource(
    resource: str, directory: Path, mirror: str | None, doi: str | None, only: tuple[str, ...]
) -> None:
    """Download the paper's study, its tables or FART's molecules.

    \b
    paper   a study directory with the authors' 20 clips (7 MB), targets and ratings
    fart    labelled molecules for `compounds train` (2 MB)
    zenodo  the authors' released tables, such as their food vectors

    DIR must be new or empty.

    \b
    Example:
      seasoning fetch paper paper-study
    """
    if resource != "zenodo" and (doi or only):
        raise click.UsageError("--doi and --only go with `fetch zenodo`.")
    from stimuli.downloads import fetching

    mirror = (mirror or "").rstrip("/")
    with display_progress() as progress:
        if resource == "paper":
            message = fetching.fetch_paper(directory, mirror, progress)
        elif resource == "fart":
            message = fetching.fetch_fart(directory, mirror, progress)
        else:
            message = fetching.fetch_zenodo(directory, mirror, progress, doi or fetching.DOI, only)
    print_text(message)
