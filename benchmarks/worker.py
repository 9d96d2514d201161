"""Serves one library's side of the benchmark: it reads requests, and answers each with a line of JSON."""

import ast
import functools
import importlib
import json
import resource
import sys
import time
import timeit
from typing import Any

import scipy

ROUND_SECONDS = 0.008


def parts(result: Any) -> list[Any]:
    if isinstance(result, dict):
        return parts(list(result.values()))
    return [part for each in result for part in parts(each)] if isinstance(result, tuple | list) else [result]


def for_scipy(matrix: Any) -> Any:
    if matrix.is_sparse:
        return scipy.sparse.coo_array((matrix._values().numpy(), tuple(matrix._indices().numpy())), matrix.shape)
    layout = str(matrix.layout)[-3:]
    indices = (
        (matrix.row_indices, matrix.ccol_indices) if layout == "csc" else (matrix.col_indices, matrix.crow_indices)
    )
    return getattr(scipy.sparse, f"{layout}_array")(
        tuple(each().numpy() for each in (matrix.values, *indices)), matrix.shape
    )


class Side:
    def __init__(self, library: str) -> None:
        self.library = importlib.import_module(library)
        # NumPy gets the same numbers as the others by way of Rushlight.
        self.is_numpy = library == "numpy"
        self.torch = importlib.import_module("rushlight") if self.is_numpy else self.library
        self.names: dict[str, Any] = {}

    def setup(self, source: str) -> None:
        torch = self.torch

        @functools.cache
        def m(*shape: int, dtype: Any = torch.float32) -> Any:
            return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)

        torch.manual_seed(0)
        self.names = {"torch": torch, "m": m}
        exec(source, self.names)
        if self.is_numpy:
            self.names = {name: self._for_numpy(value) for name, value in self.names.items()}
            self.names |= {"torch": self.library, "scipy": scipy}

    def _for_numpy(self, value: Any) -> Any:
        if hasattr(value, "cache_info"):
            return functools.cache(lambda *arguments, **options: self._for_numpy(value(*arguments, **options)))
        if isinstance(value, list):
            return [self._for_numpy(each) for each in value]
        if isinstance(value, self.torch.Tensor):
            if value.requires_grad or value.dtype == self.torch.bfloat16:
                return None
            return value.numpy() if value.layout == self.torch.strided else for_scipy(value)
        return None if callable(value) else value

    def _elements(self, result: Any) -> Any:
        """A vector of them. Of a sparse result, it has the stored ones by size, since their order may differ."""
        if self.is_numpy and scipy.sparse.issparse(result):
            return self.torch.as_tensor(result.data).flatten().sort().values
        tensor = self.torch.as_tensor(0 if result is None else result).detach()
        if tensor.layout == self.torch.strided:
            return tensor.flatten()
        return (tensor.coalesce() if tensor.is_sparse else tensor).values().flatten().sort().values

    def check(self, source: str) -> list[float] | None:
        """A few numbers that two libraries agree on only if their results do. None if NumPy lacks the operation."""
        self.torch.manual_seed(0)
        try:
            flats = [self._elements(part) for part in parts(eval(source, self.names))]
        except Exception:
            if self.is_numpy:
                return None
            raise
        flats = [(flat.abs() if flat.is_complex() else flat).double() for flat in flats]
        return [
            x for flat in flats for x in (len(flat), flat.abs().mean().item(), *flat[:: len(flat) // 7 + 1].tolist())
        ]

    def work(self, source: str) -> list[int]:
        """The bytes that the case reads and writes, and the multiply-adds if it is a product of float32's cost."""
        case = ast.parse(source, mode="eval").body
        named = {ast.unparse(node) for node in ast.walk(case) if isinstance(node, ast.Name | ast.Call)}
        inputs = [eval(text, self.names) for text in named if text.startswith("m(") or text in self.names]
        result = eval(source, self.names)
        read, written = (
            sum(part.nbytes for part in parts(values) if isinstance(part, self.torch.Tensor))
            for values in (inputs, result)
        )
        if not (isinstance(case, ast.BinOp) and isinstance(case.op, ast.MatMult)):
            return [read, written, 0]
        depth = eval(ast.unparse(case.left), self.names).shape[-1]
        return [read, written, result.numel() * depth * max(result.element_size() // 4, 1)]

    def time(self, source: str) -> float:
        timer = timeit.Timer(source, "import gc; gc.enable()", globals=self.names)
        repeats = 1
        while (elapsed := timer.timeit(repeats)) < ROUND_SECONDS / 4:
            repeats *= 4
        repeats = max(round(repeats * ROUND_SECONDS / elapsed), 1)
        best = min(timer.repeat(3 if elapsed < 0.2 else 1, repeats)) / repeats
        # This library's idle threads must stop spinning before the next one's turn.
        time.sleep(0.12 if self.is_numpy else 0.01)
        return best

    def peak_growth(self, source: str) -> int:
        """By how many bytes the case raises the most memory that this process has held."""
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        eval(source, self.names)
        return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    side = Side(sys.argv[1])
    for line in sys.stdin:
        request, source = json.loads(line)
        print(json.dumps(getattr(side, request)(source)), flush=True)
