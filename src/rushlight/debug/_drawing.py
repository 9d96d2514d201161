"""A picture that has a text form too."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path


class Drawing:
    """A notebook shows the picture, and `print` the text. `draw_storage` and `draw_graph` make these."""

    def __init__(self, text: str, render: Callable[[], str]) -> None:
        self._text, self._render = text, render

    def __repr__(self) -> str:
        return self._text

    def svg(self) -> str:
        """The picture as SVG."""
        return self._render()

    _repr_svg_ = svg

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a `.svg` file, or the text to a `.txt`, `.dot` or `.gv` file."""
        path = Path(path)
        if path.suffix not in (".svg", ".txt", ".dot", ".gv"):
            raise ValueError(
                f"save(): the name must end in .svg, or for the text in .txt, .dot or .gv; got {path.name}"
            )
        path.write_text(self.svg() if path.suffix == ".svg" else f"{self._text}\n", encoding="utf-8")
