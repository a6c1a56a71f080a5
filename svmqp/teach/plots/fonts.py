"""Fonts for a user's words, which may be in any script."""

from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_MAIN = "DejaVu Sans"  # which comes with matplotlib, and has Latin, Greek, Cyrillic and the mathematics


def as_typed(text: str = "") -> dict[str, Any]:
    """Text properties that show these words literally, in whichever installed fonts have their characters."""
    families = filter(None, map(_family_with, sorted(set(text))))
    return {"fontfamily": list(dict.fromkeys([_MAIN, *families])), "parse_math": False, "usetex": False}


def can_draw(text: str) -> bool:
    """Whether some installed font has each of the characters."""
    return all(map(_family_with, set(text)))


_found: dict[str, FT2Font] = {}
"""The fonts in use, by family. They are asked first, so that one word does not mix several."""


@cache
def _family_with(char: str) -> str | None:
    if not _found:
        _found[_MAIN] = FT2Font(font_manager.findfont(font_manager.FontProperties(family=[_MAIN])))
    for family, font in _found.items():
        if char.isspace() or font.get_char_index(ord(char)):
            return family
    # The system is asked afresh, since matplotlib's own list misses any font installed after its first run.
    for path in sorted(font_manager.findSystemFonts(), key=_preference):
        with suppress(OSError, RuntimeError, NotImplementedError):  # a damaged file, or a font of bitmaps
            if (font := FT2Font(path)).get_char_index(ord(char)) and "last" not in font.family_name.lower():
                font_manager.fontManager.addfont(path)
                _found[font.family_name] = font
                return font.family_name
    return None


def _preference(path: str) -> tuple[bool, bool, str]:
    """Upright sans-serif fonts of normal weight go best with the rest of a plot."""
    name = path.lower()
    return any(word in name for word in ("bold", "italic", "oblique", "mono")), "sans" not in name, name
