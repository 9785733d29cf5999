"""An answer's sections as one HTML page."""

from pathlib import Path

from jinja2 import Environment

from mocu.reports.document import Section, number
from mocu.reports.figures import as_image

MAX_ROWS = 2000
"""Of a table in a page. Exports have them all."""


def html(title: str, sections: list[Section], whole: bool) -> str:
    """A page or, for a notebook, only its body."""
    source = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": number, "image": as_image}
    parts = [(type(section).__name__, section) for section in sections]
    return environment.from_string(source).render(
        title=title, parts=parts, whole=whole, max_rows=MAX_ROWS
    )
