"""Prepare a researcher's picture for participants' phones."""

import io
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from analysis.core.errors import InputError, Problem
from analysis.core.text import read_bytes

MAX_FILE_MB = 50
MAX_MEGAPIXELS = 64
MAX_SIDE_PIXELS = 1600
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


class PreparedImage(NamedTuple):
    data: bytes
    suffix: str
    width: int
    height: int


def prepare_image(file: Path) -> PreparedImage:
    """Rotate, shrink and re-encode `file`, which drops metadata such as a photo's location."""
    too_large = InputError(
        Problem(f"The picture has over {MAX_MEGAPIXELS} megapixels.", "Scale it down.", file)
    )
    try:
        source = Image.open(io.BytesIO(read_bytes(file, limit_mb=MAX_FILE_MB)), formats=_FORMATS)
        if source.width * source.height > MAX_MEGAPIXELS * 1e6:
            raise too_large
        image = ImageOps.exif_transpose(source)
        if image.mode.startswith("I;16"):
            image = image.point(lambda value: value / 256)
        # A colour profile describes the source's mode, so only an RGB one stays valid.
        profile = source.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        problem = Problem("This is not a whole picture file.", "Save it as PNG or JPEG.", file)
        raise InputError(problem) from error
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    image.info.clear()
    stream, is_lossless = io.BytesIO(), image.mode == "RGBA" or source.format in ("PNG", "GIF")
    image.save(stream, "PNG" if is_lossless else "JPEG", quality=90, icc_profile=profile)
    return PreparedImage(stream.getvalue(), ".png" if is_lossless else ".jpg", *image.size)
