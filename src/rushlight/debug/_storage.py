"""Draws which cells of a storage each view reads. A cell's colour is its place in the storage."""

from __future__ import annotations

from collections.abc import Iterable
from colorsys import hls_to_rgb
from html import escape

from .._core import Tensor
from ._cells import Group, Row, View, grouped
from ._drawing import Drawing
from ._summary import check_tensor, unnoticed

CELL, LINE, GAP, MARGIN = 28, 15, 18, 12  # In pixels, as are these:
PAGE, BAR, LETTER = 780, 144, 6.7
MOST_MARKED = 72  # In a larger storage, the bar under a tensor shows only its first and last cells.
INK, FAINT, UNREAD = "#1f2429", "#5b646e", "#e9ecef"


def _colour(cell: float, size: int, lightness: float = 0.8) -> str:
    hue = 0.62 - 0.62 * cell / max(size - 1, 1)
    return "#" + "".join(f"{round(255 * part):02x}" for part in hls_to_rgb(hue, lightness, 0.75))


class Canvas:
    """Shapes, and how far right and down they reach."""

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.width = self.height = 0.0

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.shapes.append(f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{colour}"/>')
        self.width, self.height = max(self.width, x + width), max(self.height, y + height)

    def write(self, x: float, y: float, text: str, style: str) -> None:
        self.shapes.append(f'<text x="{x:g}" y="{y:g}" {style}>{escape(text)}</text>')

    def line(self, text: str, is_bold: bool = False) -> None:
        """A line of text below everything else."""
        self.write(0, self.height + 11, text, 'font-weight="bold"' if is_bold else f'fill="{FAINT}"')
        self.width, self.height = max(self.width, round(len(text) * LETTER)), self.height + LINE

    def place(self, other: Canvas, x: float, y: float) -> None:
        self.shapes += [f'<g transform="translate({x:g} {y:g})">', *other.shapes, "</g>"]
        self.width, self.height = max(self.width, x + other.width), max(self.height, y + other.height)


def _side_by_side(parts: Iterable[Canvas], gap: int, page: int) -> Canvas:
    """In lines no wider than `page`."""
    canvas, left, top = Canvas(), 0.0, 0.0
    for part in parts:
        if left and left + part.width > page:
            left, top = 0, canvas.height + min(gap, MARGIN)
        canvas.place(part, left, top)
        left += part.width + gap
    return canvas


def _grid(caption: str, rows: list[Row], size: int) -> Canvas:
    canvas = Canvas()
    if caption:
        canvas.line(caption)
    cells = [cell for row in rows for cell in row if cell]
    width = max([CELL, *(round(max(len(cell.value), len(str(cell.number)) * 0.75) * LETTER) + 6 for cell in cells)])
    top = canvas.height
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            x, y = across * width, top + down * CELL
            canvas.box(x, y, width - 1, CELL - 1, _colour(cell.number, size) if cell else "none")
            value = cell.value if cell else "…" if any(row) or len(rows) == 1 else "⋮"
            canvas.write(x + width / 2, y + 22, value, 'text-anchor="middle"')
            if cell:
                canvas.write(x + 2, y + 9, str(cell.number), f'font-size="8" fill="{FAINT}"')
    return canvas


def _bar(view: View, size: int) -> Canvas:
    """The whole storage, with what the view reads in colour. In a large one, stripes mean that it skips cells."""
    canvas, count = Canvas(), min(size, MOST_MARKED)
    step = BAR / max(count, 1)
    if size <= MOST_MARKED:
        marked = view.cells_read()
    else:
        reached = range(view.first * count // size, -(-view.end * count // size), 1 + view.has_gaps())
        marked = set(reached) if view.tensor.numel() else set()
    for at in range(count):
        canvas.box(at * step, 0, step - (step > 4), 7, _colour(at, count, 0.58) if at in marked else UNREAD)
    return canvas


def _card(view: View, size: int) -> Canvas:
    canvas = Canvas()
    canvas.line(view.name, is_bold=True)
    for fact in view.facts():
        canvas.line(fact)
    canvas.place(_bar(view, size), 0, canvas.height + 3)
    grids = (_grid(caption, rows, size) for caption, rows in view.matrices())
    canvas.place(_side_by_side(grids, 10, PAGE), 0, canvas.height + 6)
    return canvas


def _panel(group: Group) -> Canvas:
    """It has its own background, so it reads the same on a dark page."""
    inside, panel = Canvas(), Canvas()
    inside.line(group.title, is_bold=True)
    inside.place(_grid("", [group.strip], group.size), 0, inside.height + 3)
    inside.place(_side_by_side((_card(view, group.size) for view in group.views), GAP, PAGE), 0, inside.height + 10)
    panel.box(0, 0, inside.width + 2 * MARGIN, inside.height + 2 * MARGIN, "#c5ccd3")
    panel.box(1, 1, panel.width - 2, panel.height - 2, "white")
    panel.place(inside, MARGIN, MARGIN)
    return panel


def _as_svg(groups: list[Group]) -> str:
    canvas = _side_by_side(map(_panel, groups), 8, PAGE + 2 * MARGIN)
    size = f'width="{canvas.width:g}" height="{canvas.height:g}" viewBox="0 0 {canvas.width:g} {canvas.height:g}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="11" fill="{INK}">'
    return "\n".join((opening, *canvas.shapes, "</svg>\n"))


def _aligned(rows: list[list[str]], indent: str) -> list[str]:
    width = max((len(text) for row in rows for text in row), default=0)
    return [indent + " ".join(text.rjust(width) for text in row) for row in rows]


def _as_text(group: Group) -> str:
    numbers, values = _aligned([[str(cell[part]) if cell else "..." for cell in group.strip] for part in (0, 1)], "")
    lines = [group.title, f"  cell   {numbers}", f"  value  {values}"]
    for view in group.views:
        lines.append(
            f"  {view.name}: {', '.join(view.facts())}; reads {'the cells' if view.tensor.numel() else 'none'}"
        )
        for caption, rows in view.matrices():
            if caption:
                lines.append(f"    {caption}")
            lines += _aligned([[str(cell.number) if cell else "..." for cell in row] for row in rows], "    ")
    return "\n".join(lines)


def draw_storage(*tensors: Tensor, **named: Tensor) -> Drawing:
    """Show which storage cells each tensor reads, and which tensors share a storage. Keywords give them names.

    A cell shows its value, and in its corner and by its colour its place in the storage. The middle of anything long is
    left out.
    """
    given = [*((f"tensor {number}", each) for number, each in enumerate(tensors, 1)), *named.items()]
    if not given:
        raise TypeError("draw_storage(): expected at least one tensor")
    for _, tensor in given:
        check_tensor("draw_storage", tensor)
        if tensor._is_sparse_layout:
            raise TypeError(f"draw_storage(): a tensor of the layout {tensor.layout} has no storage; draw its values")
    with unnoticed():
        groups = grouped(given)
        text, picture = "\n\n".join(map(_as_text, groups)), _as_svg(groups)
    return Drawing(text, lambda: picture)
