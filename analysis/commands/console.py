"""Printing a command's results."""

import sys
import unicodedata
from pathlib import Path

import click


def print_summary(summary: str, out: Path, no_report: bool) -> None:
    print_text(f"{summary}\n\nWrote {out / ('results.json' if no_report else 'report.html')}")


def print_text(text: str) -> None:
    """Print `text`, replacing characters that the console's encoding lacks."""
    encoding = sys.stdout.encoding or "ascii"
    if not encoding.lower().startswith("utf"):
        normalized_text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
        text = normalized_text.encode(encoding, "replace").decode(encoding)
    click.echo(text)
