"""Ways to see inside a program: where a NaN comes from, what a tensor holds, and pictures of views and graphs."""

from ._drawing import Drawing
from ._graph import draw_graph
from ._stopping import NonFiniteError, stop_at_nan
from ._storage import draw_storage
from ._summary import summary

__all__ = ["Drawing", "NonFiniteError", "draw_graph", "draw_storage", "stop_at_nan", "summary"]
