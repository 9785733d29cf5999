"""Drawing an answer's figures. Users' text is never read as mathematics."""

import warnings
from base64 import b64encode
from io import BytesIO

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, NullFormatter

from mocu.reports.document import Figure

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "mocu",
    "text.parse_math": False,
    "text.usetex": False,
}


def drawn(figure: Figure) -> Canvas:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        canvas = Canvas(figure.size, layout="constrained")
        figure.draw(canvas.add_subplot())
        for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() != "linear":  # its own labels are mathematics
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axis.set_minor_formatter(NullFormatter())
    return canvas


def as_image(figure: Figure) -> str:
    """A data URL of SVG. As an image it can run no script and fetch nothing."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")  # the browser has the fonts
        drawn(figure).savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()
