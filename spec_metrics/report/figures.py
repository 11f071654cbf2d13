"""The look that all charts share, and names that Matplotlib draws as plain text."""

import io
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import FuncFormatter, MaxNLocator

from spec_metrics.words import axis_percent

# Okabe and Ito's blue and vermilion. Each also has a marker and a dash of its own.
BLUE, ORANGE, INK, MUTED, RULE = "#0072b2", "#c55200", "#1c2430", "#5b6573", "#e3e7ec"
_FONT = "DejaVu Sans"

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": "#aab2bd",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.unicode_minus": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.1,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 3,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
}
# In the page a chart's text stays text, in the page's own font.
_PAGE_STYLE: dict[Any, Any] = {
    "font.size": 10.5,
    "font.sans-serif": ["Segoe UI", "Helvetica Neue", "Arial", _FONT],
    "svg.fonttype": "none",
    "svg.hashsalt": "spec-metrics",
}


class Chart(Figure):
    """A figure that a notebook shows even though pyplot has never heard of it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def house_style(for_page: bool = False) -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _STYLE, _PAGE_STYLE if for_page else {}])


def say_instead(axes: Axes, reason: str) -> None:
    axes.text(0.5, 0.5, reason, ha="center", va="center", color=MUTED, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])


def mark(axes: Axes, x: float, y: float, label: str, shape: str = "s") -> None:
    size = 14 if shape == "*" else 7.5
    axes.plot(
        [x], [y], shape, color=INK, mec="white", ms=size, clip_on=False, zorder=5, label=label
    )


def percent_axis(axes: Axes, end: float) -> None:
    axes.set_ylim(0, end * 1.03)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(axis_percent))
    axes.grid(axis="y")


def literal(text: str) -> tuple[str, dict[str, Any]]:
    """The text, and the options that draw it as it stands, in fonts that have its characters.

    One that no installed font has is written as its code, since a row of boxes names nothing.
    """
    fonts = {character: _font_with(character) for character in text if not character.isascii()}
    drawable = "".join(c if fonts.get(c, _FONT) else ascii(c)[1:-1] for c in text)
    families = list(dict.fromkeys([_FONT, *filter(None, fonts.values())]))
    return drawable, {"fontfamily": families, "parse_math": False, "usetex": False}


@cache
def _font_with(character: str) -> str | None:
    return next((family for family, codes in _fonts() if ord(character) in codes), None)


@cache
def _fonts() -> list[tuple[str, frozenset[int]]]:
    """Each upright family with the characters it has. Matplotlib's own, but one, hold symbols."""
    bundled = matplotlib.get_data_path()
    files = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if font.style == "normal"
        and font.weight == 400
        and (font.name == _FONT or not font.fname.startswith(bundled))
    }
    fonts = []
    for family in sorted(files, key=lambda family: (family != _FONT, family)):
        try:
            fonts.append((family, frozenset(FT2Font(files[family]).get_charmap())))
        except (OSError, RuntimeError):
            continue  # Matplotlib's list outlives fonts that are removed.
    return fonts
