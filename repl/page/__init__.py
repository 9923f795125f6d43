"""The page that `report` writes. The template escapes all text, and the page has no script and no outside link."""

from base64 import b64encode
from importlib.metadata import version
from platform import python_version

from jinja2 import Environment, PackageLoader, StrictUndefined

from ...dsl.reports.contents import Contents
from . import assumptions, flow, mathml, methods, parts


def render(contents: Contents) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "mathml": mathml.breakable, "thousands": "{:,.0f}".format}
    return environment.get_template("page.html").render(
        **vars(contents),
        bodies={each: list(parts.body(each.result)) if each.result else [] for each in contents.answers},
        assumptions=assumptions,
        flow=flow,
        methods=methods,
        parts=parts,
        version=version("statewise"),
        python=python_version(),
    )


def _image(svg: str) -> str:
    """As an image, a chart's styles and ids cannot reach the rest of the page."""
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
