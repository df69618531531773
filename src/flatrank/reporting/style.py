"""The look of every figure, and how figures are stored."""

import base64
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from flatrank.core.files import write_atomically

INK = "#1f2933"
BLUE = "#2b6a9f"
RED = "#c0392b"
GREY = "#8a949e"
BAND = "#dfe4e9"
DPI = 150

# Figures are made and saved under this context. Names are users' text, never TeX.
figure_style: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "text.color": INK,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def use_figure_style() -> Any:
    """A context manager, or decorator, under which to draw."""
    return mpl.rc_context(figure_style)


def save_figure(figure: Figure, folder: Path, name: str) -> str:
    """Write `name`.png and `name`.pdf, and return the PNG as a data URI for a page."""
    with use_figure_style():
        with write_atomically(folder / f"{name}.pdf") as partial:
            figure.savefig(partial, metadata={"CreationDate": None})
        with write_atomically(folder / f"{name}.png") as partial:
            figure.savefig(partial, dpi=DPI, pil_kwargs={"compress_level": 3})
            image = partial.read_bytes()
    return "data:image/png;base64," + base64.b64encode(image).decode()
