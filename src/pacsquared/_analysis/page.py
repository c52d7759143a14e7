"""One self-contained HTML page of text, tables and plots. Users' words stay text in it."""

import html
import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pacsquared import __version__
from pacsquared._storage import atomic_write
from pacsquared._text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1c2127; background: #fff;
  max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }}
h1 {{ font-size: 1.5rem; }}
h2 {{ font-size: 1.05rem; margin: 0; }}
.verdict {{ background: #f1f4f8; border-left: 4px solid #1f77b4; padding: .75rem 1rem; }}
.verdict p {{ margin: 0; }}
.verdict ul {{ margin: .5rem 0 0; padding-left: 1.25rem; }}
section {{ margin: 1.5rem 0; overflow-x: auto; }}
.alarm {{ background: #fdf3e7; border-color: #c55a00; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }}
th, td {{ text-align: left; padding: .3rem 1.25rem .3rem 0; border-bottom: 1px solid #dde1e6; }}
td.figure {{ white-space: nowrap; }}
@media (max-width: 40rem) {{
  table, tbody {{ display: block; overflow-wrap: anywhere; }}
  tr {{ display: flex; flex-wrap: wrap; gap: 0 .75rem; padding: .4rem 0;
    border-bottom: 1px solid #dde1e6; }}
  tr:first-child, td:empty {{ display: none; }}
  td {{ padding: 0; border: 0; }}
  td:first-child {{ font-weight: 600; flex-basis: 100%; }}
  td + td::before {{ content: attr(data-heading) " "; color: #555e68; font-size: .85rem; }}
  td:is([data-heading=value], [data-heading=error], [data-heading=meaning])::before {{
    content: none; }}
}}
.plots {{ display: grid; gap: 2rem; margin: 2rem 0;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }}
figure {{ margin: 0; break-inside: avoid; }}
svg {{ width: 100%; height: auto; }}
figcaption, footer {{ color: #555e68; font-size: .9rem; }}
</style>
</head>
<body>
<h1>{title}</h1>
<div class="{tone}"><p>{verdict}</p>{faults}</div>
{tables}
{notes}
<div class="plots">
{plots}
</div>
<footer>Made by pacsquared {version}.</footer>
</body>
</html>
"""


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    draw: Callable[["Axes"], object]


@dataclass(frozen=True)
class Page:
    """``tables`` are by title, and the first row of each is its headings."""

    title: str
    verdict: str
    alarm: bool
    tables: Mapping[str, Sequence[Sequence[str]]]
    notes: Sequence[str]
    plots: Sequence[Plot]
    faults: Sequence[str] = ()

    def save(self, path: str | Path) -> None:
        text = _PAGE.format(
            title=_escaped(self.title),
            tone="verdict alarm" if self.alarm else "verdict",
            verdict=_escaped(self.verdict),
            faults=_list(self.faults),
            tables="\n".join(_table(title, rows) for title, rows in self.tables.items()),
            notes=_list(self.notes),
            plots="\n".join(map(_figure, self.plots)),
            version=__version__,
        )
        with atomic_write(path) as file:
            file.write(text.encode())


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_escaped(text)}</{tag}>" for text in texts)


def _list(items: Sequence[str]) -> str:
    return f"<ul>{_tagged('li', items)}</ul>" if items else ""


def _table(title: str, lines: Sequence[Sequence[str]]) -> str:
    """Each cell carries its heading, for a narrow screen to show beside it."""

    def cell(heading: str, text: str) -> str:
        unbroken = ' class="figure"' * ("±" in text and len(text) < 24)
        return f'<td data-heading="{_escaped(heading)}"{unbroken}>{_escaped(text)}</td>'

    rows = [_tagged("th", lines[0]), *("".join(map(cell, lines[0], row)) for row in lines[1:])]
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f"<section><h2>{_escaped(title)}</h2><table>\n{body}\n</table></section>"


def _figure(plot: Plot) -> str:
    from matplotlib import style
    from matplotlib.figure import Figure

    # Letters are left as text for the browser to draw, so matplotlib's fonts need not have them.
    own = {
        "svg.fonttype": "none",
        "svg.hashsalt": plot.title,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.edgecolor": "none",
    }
    with style.context(["default", own]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure, drawing = Figure(figsize=(5.2, 3.6), layout="constrained"), io.StringIO()
        plot.draw(figure.subplots())
        unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", metadata=unstamped)
    svg = drawing.getvalue()
    return (
        f"<figure><h2>{_escaped(plot.title)}</h2>\n{svg[svg.index('<svg') :]}"
        f"<figcaption>{_escaped(plot.caption)}</figcaption></figure>"
    )
