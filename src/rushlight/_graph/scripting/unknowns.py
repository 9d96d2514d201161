"""Stand-ins for the values that a script has only when it runs.

Each passes for its class under `isinstance`. But it is none, so no native code can read a made-up shape from it.
Numbers are the symbolic ones of any capture.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn

from ..._aten.namespace import aten
from ..._base.dtypes import dtype
from ..._core import Size, Tensor
from ..._devices.device import device
from ..._dispatch.schema_types import CODES
from ..capture import frames
from ..torchscript.types import BOOL, DEVICE, INT, STR, ListType, Type, code_of
from .bytecode import compares_identities, is_bound_to_raise, unpacked_count
from .paths import LimitError, Refusal
from .spelling import DTYPE, NUMBER, Term

if TYPE_CHECKING:
    from .values import Values

VIEWS = {"T": "numpy_T", "H": "matrix_H", "mT": "mT", "mH": "mH", "real": "real", "imag": "imag", "data": "detach"}
FLAGS = "requires_grad is_cpu is_cuda is_meta is_mps is_xpu is_sparse is_quantized is_nested is_mkldnn"


class Unknown:
    """`_term` is its variable in a method, whose values are `_values`."""

    _kind: type = object
    __array_ufunc__ = None  # So that NumPy leaves `number * tensor` to us.

    def __init__(self, values: Values, term: Term) -> None:
        vars(self).update(_values=values, _term=term)

    _values: Values
    _term: Term

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def _compute(self, code: str, kind: Type, *others: Any) -> Any:
        return self._values.current.compute(code, kind, self, *others)

    def _refuse(self, what: str) -> NoReturn:
        raise Refusal(f"it needs {what} of a {self._kind.__name__} that is known only when the script runs")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self._kind, name):
            raise AttributeError(f"{self._kind.__name__!r} object has no attribute {name!r}")
        self._refuse(f"`{name}`")

    def __setattr__(self, name: str, value: Any) -> None:
        self._refuse(f"to set `{name}`")

    def __eq__(self, other: object) -> Any:
        return isinstance(other, self._kind) and self._compute("torch.eq({}, {})", BOOL, other)

    def __ne__(self, other: object) -> Any:
        return not self == other

    def __hash__(self) -> int:
        self._refuse("the hash")

    def __iter__(self) -> Iterator[Any]:
        self._refuse("a loop over the elements")

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        self._refuse("a NumPy array")

    def __repr__(self) -> str:
        return "?"

    def __format__(self, spec: str) -> str:
        return "?"


class Container(Unknown):
    def _length(self) -> Any:
        return self._compute("torch.len({})", INT)

    def __len__(self) -> int:
        caller = sys._getframe(1)
        return 1 if is_bound_to_raise(caller.f_code, caller.f_lasti) else operator.index(self._length())

    def __bool__(self) -> bool:
        return bool(self._length() != 0)

    def __contains__(self, item: Any) -> bool:
        return bool(self._compute("torch.__contains__({}, {})", BOOL, item))


class UnknownText(Container):
    _kind = str

    def __str__(self) -> str:
        self._refuse("the text")

    def __format__(self, spec: str) -> str:
        return "?"


class UnknownDict(Container):
    _kind = dict

    def __getitem__(self, key: Any) -> Any:
        return self._compute("{}[{}]", self._term.type.parts[1], key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class UnknownList(Container):
    """`_expected` is its length if the arguments that made it tell, which the script checks before it relies on it."""

    _expected: int | None = None
    _source: Unknown | None = None  # The tensor whose shape it is.

    @property
    def _kind(self) -> type:  # type: ignore[override]
        return Size if self._source is not None else list

    def _length(self) -> Any:
        if self._source is not None:
            return self._source.dim()
        if self._expected is not None:
            return len(self._unpacked(self._expected))
        if self._term.type.parts[0] is not INT:
            return super()._length()
        return self._values.current.choice("torch.len({})", self)

    def _like(self, code: str, *others: Any) -> Any:
        return self._compute(code, self._term.type, *others)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is slice:
            return self._like("torch.slice({}, {}, {}, {})", key.start, key.stop, 1 if key.step is None else key.step)
        return self._compute("{}[{}]", self._term.type.parts[0], key)

    def __iter__(self) -> Iterator[Any]:
        caller = sys._getframe(1)
        count = unpacked_count(caller.f_code, caller.f_lasti) or self._expected
        if count is None and is_bound_to_raise(caller.f_code, caller.f_lasti):
            return iter([self])  # A message is not worth a branch for each length.
        if count is None and self._term.type.parts[0] is not INT:
            self._refuse("a loop over the elements")
        return iter(self._unpacked(operator.index(self._length()) if count is None else count))

    def _unpacked(self, count: int) -> list[Any]:
        values = self._values.current
        return [values.received(each) for each in values.body.unpack(values.body.term(self), count)]

    def _other(self, other: Any) -> Term:
        return self._values.current.body.term(other, self._term.type)

    def __eq__(self, other: object) -> Any:
        return isinstance(other, tuple | list) and self._compute("torch.eq({}, {})", BOOL, self._other(other))

    def __add__(self, other: Any) -> Any:
        return self._like("torch.add({}, {})", self._other(other))

    def __radd__(self, other: Any) -> Any:
        return self._like("torch.add({1}, {0})", self._other(other))


class UnknownDType(Unknown):
    _kind = dtype

    def _code(self) -> Any:
        return self._values.current.choice("{}", self, (at for at, each in enumerate(CODES["ScalarType"]) if each))

    def _settled(self) -> dtype:
        """Each dtype gets a branch."""
        return CODES["ScalarType"][operator.index(self._code())]

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Unknown) or not isinstance(other, dtype):
            return super().__eq__(other)
        return self._code() == code_of(other)

    def __hash__(self) -> int:
        return hash(self._settled())

    def __getattr__(self, name: str) -> Any:
        if name in ("is_floating_point", "is_complex"):
            return self._compute(f"torch.{name}(torch.empty([0], dtype={{}}))", BOOL)
        return super().__getattr__(name) if name.startswith("__") else getattr(self._settled(), name)


class UnknownDevice(Unknown):
    _kind = device

    @property
    def type(self) -> str:
        for name in "cpu", "cuda", "mps", "meta":
            if self._compute("torch.eq(ops.prim.type({}), {})", BOOL, name):
                return name
        raise LimitError("the script was not captured for this kind of device")


class UnknownTensor(Unknown):
    _kind = Tensor
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> Any:
        method = getattr(Tensor, name, None)
        if name in VIEWS:
            return getattr(aten, VIEWS[name]).default(self)
        if name in FLAGS.split():
            return self._compute(f"ops.prim.{name}({{}})", BOOL)
        if hasattr(getattr(method, "_operator", method), "_definition"):
            return partial(self._values.call, method, self)
        return (
            partial(method, self) if isinstance(method, FunctionType) and name[0] != "_" else super().__getattr__(name)
        )

    def dim(self) -> Any:
        return self._values.current.choice("torch.dim({})", self)

    def size(self, dim: Any = None) -> Any:
        if dim is not None:
            return self._compute("torch.size({}, {})", INT, dim)
        if type(ndim := self._values.current.settled("torch.dim({})", self)) is int:
            return Size([self.size(at) for at in range(ndim)])
        sizes = self._compute("torch.size({})", ListType(INT))
        vars(sizes)["_source"] = self
        return sizes

    def stride(self, dim: Any = None) -> Any:
        if dim is None:
            return self._compute("torch.stride({})", ListType(INT))
        return self._compute("torch.stride({}, {})", INT, dim)

    def numel(self) -> Any:
        return self._compute("torch.numel({})", INT)

    def element_size(self) -> Any:
        return self._compute("torch.element_size({})", INT)

    def item(self) -> Any:
        return self._compute("torch.item({})", NUMBER)

    def _length(self) -> Any:
        return self.size(0)

    @property
    def dtype(self) -> Any:
        values = self._values.current
        found = values.remembered(
            ("dtype", values.body.term(self)), partial(self._compute, "ops.prim.dtype({})", DTYPE)
        )
        caller = sys._getframe(1)  # Nothing can stand in for an operand of `is`, which our own code relies on.
        is_ours = frames.is_ours(caller) and not caller.f_globals["__name__"].startswith(__package__)
        return found._settled() if is_ours or compares_identities(caller.f_code) else found

    @property
    def device(self) -> Any:
        return self._compute("ops.prim.device({})", DEVICE)

    ndimension, nelement = dim, numel
    ndim, shape, itemsize = property(dim), property(size), property(element_size)

    def __len__(self) -> int:
        return operator.index(self.size(0))

    def __bool__(self) -> bool:
        return bool(self._compute("bool({})", BOOL))

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    __index__ = __int__


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, *others: self._values.call(getattr(Tensor, name), self, *others)


_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor"
_OTHERS = "eq ne lt gt le ge pos neg invert abs getitem setitem"
for _stem in *(form + name for form in ("", "r", "i") for name in _ARITHMETIC.split()), *_OTHERS.split():
    if hasattr(Tensor, _name := f"__{_stem}__"):
        setattr(UnknownTensor, _name, _forwarding(_name))

BY_TYPE: dict[Any, type[Unknown]] = {STR: UnknownText, DEVICE: UnknownDevice, DTYPE: UnknownDType}
