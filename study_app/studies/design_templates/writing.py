"""Write a template as a study directory, generating its audio and images."""

import csv
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image, ImageDraw, ImageFont

from analysis.core.staging import stage_new_directory
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE
from stimuli.demo import write_template_clips
from study_app.schema.media import NO_AUDIO

_FILES_DIRECTORY = Path(__file__).parent / "files"
_CREDIT = "Sonic Seasoning (synthetic audio)"


def write_template_study(name: str, directory: Path, slug: str) -> None:
    """Write the template `name` into `directory`, which must be absent or empty."""
    loader = FileSystemLoader(_FILES_DIRECTORY)
    environment = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    spec_text = environment.get_template(f"{name}.toml.jinja").render(slug=slug)
    with (_FILES_DIRECTORY / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    for row in rows:
        row["credit"] = "" if row["file"] == NO_AUDIO else _CREDIT
    with stage_new_directory(directory) as path:
        (path / STUDY_FILE).write_text(spec_text, "utf-8")
        with (path / TRACKS_FILE).open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        write_template_clips({path / row["file"] for row in rows if row["file"] != NO_AUDIO})
        for image_name in {row["image"] for row in rows if row.get("image")}:
            _write_label_image(path / image_name)


def _write_label_image(file: Path) -> None:
    """Draw a bottle label: a sun over waves, captioned as synthetic."""
    # Pillow's shapes have no antialiasing, so the image is drawn at twice its final size.
    image = Image.new("RGB", (1440, 960), "#fdf3dc")
    canvas = ImageDraw.Draw(image)
    canvas.circle((720, 400), 250, "#f0a830")
    for index, color in enumerate(("#5fa8a0", "#2f7480", "#1c4257")):
        top = 470 + 90 * index
        canvas.rectangle((0, top + 90, 1440, 960), color)
        for center in range(-120 * (index % 2), 1561, 240):
            canvas.circle((center, top + 190), 190, color)
    for text, baseline, size in (("SUMMER BREW", 835, 120), ("Synthetic example label", 915, 52)):
        canvas.text((720, baseline), text, "#fdf3dc", ImageFont.load_default(size), anchor="ms")
    file.parent.mkdir(exist_ok=True)
    image.reduce(2).save(file)
