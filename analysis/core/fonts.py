"""The font of the PDF figures.

matplotlib subsets the whole of DejaVu Sans for every PDF, which takes longer than drawing it.
Most figures need only Latin letters, so that subset is built once and cached on disk.
"""

from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

from analysis.core.staging import stage_internal_file

FONT_FAMILY = "DejaVu Sans"
_LATIN_CHARACTERS = {*map(chr, range(0x20, 0x180)), *"\n–—‘’“”…−≤≥αβρχ"}


@cache
def _register_latin_font() -> str:
    """Register the Latin subset with matplotlib, and return its family name."""
    # The name is the cache key: other characters or another matplotlib get their own file.
    family = f"{FONT_FAMILY} Latin {len(_LATIN_CHARACTERS)} {matplotlib.__version__}"
    path = Path(matplotlib.get_cachedir(), f"{family}.ttf")
    if not path.exists():
        options = subset.Options(glyph_names=True, notdef_outline=True, legacy_kern=True)
        # The kern table spaces Latin text as these tables do, and is much faster to parse.
        options.drop_tables = [*options.drop_tables, "GDEF", "GPOS", "GSUB", "MATH"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(_LATIN_CHARACTERS))
        source = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
        with subset.load_font(source, options) as font, stage_internal_file(path) as staged_path:
            subsetter.subset(font)
            font.save(staged_path)
    fontManager.ttflist.append(FontEntry(fname=str(path), name=family, size="scalable"))
    return family


def select_font_family(text: str) -> str:
    """Return the family name of the smallest font that has every character of `text`."""
    return _register_latin_font() if _LATIN_CHARACTERS.issuperset(text) else FONT_FAMILY
