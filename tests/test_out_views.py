"""An `out=` that is a view of another shape never spills over the cells between its elements."""

import pytest

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore:range", "error:.*resized")
ROWS = [
    "arange(1, 5", "linspace(1, 4, 4", "logspace(0, 3, 4", "range(1, 4", "fft.fftfreq(4", "fft.rfftfreq(6",
]  # fmt: skip
VIEWS = ["board[:2, 1:3]", "board[1:3, ::2].T", "board[None, :, 1]", "board[0].view(2, 2)"]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("call", ROWS)
def test_a_range_fills_it_in_reading_order(call, view):
    board, expected = torch.full((4, 4), -9.0), torch.full((4, 4), -9.0)
    out, cells = (eval(view, {"board": each}) for each in (board, expected))
    cells.copy_(eval(f"torch.{call})").view(cells.shape))
    assert eval(f"torch.{call}, out=out)") is out
    assert out.shape == cells.shape and board.tolist() == expected.tolist()


@pytest.mark.parametrize("call", ["arange(5", "ones(4", "randn(4", "sin(x", "cumsum(x, 0", "cat([x]"])
@pytest.mark.parametrize("view", VIEWS[:3])
def test_it_is_not_resized_over_its_neighbours(call, view):
    board = torch.full((4, 4), -9.0)
    with pytest.raises(RuntimeError, match="gaps"):
        eval(f"torch.{call}, out={view})", {"torch": torch, "board": board, "x": torch.ones(4)})
    assert (board == -9).all()


def test_cells_that_are_shared_are_refused():
    with pytest.raises(RuntimeError, match="share one cell"):
        torch.arange(4, out=torch.zeros(2).expand(2, 2))
