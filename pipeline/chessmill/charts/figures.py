"""The style of figures that are saved as files, with Matplotlib.

Labels come from users' files and settings, so Matplotlib's math syntax is turned off.
"""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#8467c9",
    "#8c6d4f",
    "#8a9a1b",
    "#444b52",
)
QUIET = "#7f8790"
_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": QUIET,
    "axes.axisbelow": True,
    "grid.color": "#e4e5e3",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # TrueType, because publishers refuse the default Type 3 fonts
    "svg.hashsalt": "chessmill",  # the same figure then gives the same bytes
}
_DPI = 130
# By format, the metadata that would differ between two saves of one figure.
_UNSTAMPED: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def render(draw: Callable[[], Figure], file_format: str) -> bytes:
    """Call `draw` in this style, whatever the user's own Matplotlib settings are, and return a png, pdf or svg file."""
    picture = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables still show such a name in full
        draw().savefig(picture, format=file_format, dpi=_DPI, metadata=_UNSTAMPED[file_format])
    return picture.getvalue()
