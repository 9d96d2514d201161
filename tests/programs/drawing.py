"""Fills the holes of a row's template with random operands and arguments."""

import math
from functools import cache, cached_property

from tests.programs.prelude import COMPLEXES, DTYPES, FLOATS, INTEGERS, MOST_ELEMENTS

SMALL_SIZES = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 9)
# Either side of a vector, a tile, and the work that is shared among threads.
LONG_SIZES = (15, 16, 17, 31, 33, 63, 64, 65, 127, 130, 255, 257, 511, 1025, 2049, 4099, 16385, 33000, 70001)
NUMBERS = ("0", "1", "2", "3", "-1", "-2", "True", "0.5", "-0.5", "1.5", "0.3", "2.0", "-1.7", "0.0")
WILD_NUMBERS = ("inf", "-inf", "nan", "-0.0", "False", "100", "1e4", "1e-4", "127")
MISTAKES = 0.015


@cache
def _compiled(template):
    return compile(f'f"""{template}"""', template, "eval")


class Draw:
    """The names that a template may use in its holes. `x` is the tensor that the step is about.

    A cached property has one value throughout a step. A tensor is drawn from those that the program has, or made.
    """

    def __init__(self, program, family, writes):
        self.program, self.rng, self.family, self.writes = program, program.rng, family, writes
        self.may_err = True

    def fill(self, template):
        return eval(_compiled(template), {}, self)

    def __getitem__(self, name):
        if not hasattr(Draw, name):
            raise KeyError(name)
        return getattr(self, name)

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        return self.rng.randint(low, max(low, high))

    def errs(self):
        """Whether to get this argument wrong. A step has one mistake at most."""
        if self.may_err and self.chance(MISTAKES):
            self.may_err = False
            return True
        return False

    # Tensors.

    def make(self, shape, dtype, kind=None, has_grad=True):
        """A new variable in a random layout."""
        if math.prod(filter(None, shape)) > MOST_ELEMENTS // 2:
            raise OverflowError
        program, rank = self.program, len(shape)
        kind = kind or self.rng.choice(program.kinds)
        if kind == "special" and self.family.is_finite and dtype in FLOATS:
            kind = "ties"
        stored, layout, view = list(shape), self.rng.random(), ""
        if layout < 0.15 and rank > 1:
            order = self.rng.sample(range(rank), rank)
            stored, view = [shape[order.index(dim)] for dim in range(rank)], f".permute({order})"
        elif layout < 0.25 and rank:
            dim, step = self.rng.randrange(rank), self.pick(1, 2)
            stored[dim], view = shape[dim] * step + 1, f"[{':, ' * dim}1::{step}]"
        elif layout < 0.3 and rank and kind != "distinct":
            stored[self.rng.randrange(rank)], view = 1, f".expand({list(shape)})"
        elif layout < 0.5 and rank in (4, 5):
            view = f".contiguous(memory_format=torch.channels_last{'_3d' * (rank - 4)})"
        if has_grad and program.has_gradients and dtype in FLOATS + COMPLEXES and self.chance(0.7):
            view += ".detach()" * bool(view) + ".requires_grad_()"
        return program.given(self.program.data(kind, stored, dtype, view))

    @cached_property
    def x(self):
        family = self.family
        dtypes = DTYPES if self.errs() else family.dtypes
        fitting = [
            each
            for each in self.program.pool
            if each.dtype in dtypes and len(each.shape) in family.ranks and self._suits(each)
        ]
        if fitting and not family.kind and self.chance(0.95):
            return fitting[-1] if self.chance(0.5) else self.rng.choice(fitting)
        dtype = self.program.dtype if self.program.dtype in dtypes and self.chance(0.85) else self.rng.choice(dtypes)
        made = self.make(self._new_shape(), dtype, family.kind)
        if self.writes and (made.overlaps_itself or made.is_leaf):
            return self.program.given(self.program.step(f"{made}.clone()"))
        return made

    def _suits(self, variable):
        if self.writes and (variable.overlaps_itself or (variable.is_leaf and not self.chance(0.05))):
            return False
        return variable.elements.size <= self.family.most and self.family.takes(variable)

    def _new_shape(self):
        ranks = self.family.ranks
        rank = self.pick(*[each for each in (0, 1, 1, 2, 2, 2, 3, 3, 4, 5) if each in ranks])
        shape = [self.size if rank < 4 else self.between(1, 5) for _ in range(rank)]
        room = min(self.program.most_elements, self.family.most)
        for dim in self.rng.sample(range(rank), min(rank, 2)) if self.program.most_elements else ():
            others = math.prod(shape[:dim] + shape[dim + 1 :])
            shape[dim] = self.pick(*[size for size in LONG_SIZES if size * others <= room][-5:] or [shape[dim]])
        while math.prod(shape) > self.family.most:
            shape[shape.index(max(shape))] //= 2
        return shape

    def like(self, *shape, dtype=None, kind=None, has_grad=True):
        """A tensor of this shape, and of the dtype of `x` unless another is named."""
        dtype = dtype or self.x.dtype
        if shape and self.errs():
            shape = (*shape[:-1], shape[-1] + 2)
        if not kind and has_grad and self.chance(0.7):
            fitting = [each for each in self.program.pool if each.shape == shape and each.dtype == dtype]
            if fitting := [each for each in fitting if self.family.takes(each)]:
                found = self.rng.choice(fitting)
                # What PyTorch makes of an input that overlaps the tensor being written is not always right.
                return f"{found}.clone()" if self.writes and found.memory == self.x.memory else found
        return self.make(shape, dtype, kind or self.family.kind, has_grad)

    def constant(self, *shape, kind="unit"):
        return self.like(*shape, kind=kind, has_grad=False)

    def mask(self, *shape):
        return self.like(*shape, dtype="bool")

    def index(self, size, *shape, is_signed=False):
        return f"indices({self.rng.randrange(1000)}, {shape}, {-size * is_signed}, {max(size, 1) + 3 * self.errs()})"

    def unrepeated(self, size, *shape, dim=0):
        return f"unrepeated({self.rng.randrange(1000)}, {shape}, {size}, {dim})"

    @property
    def twin(self):
        return self.like(*self.shape)

    @property
    def partner(self):
        """Broadcasts with `x`."""
        return self.like(*self.broadcastable)

    @property
    def mixed(self):
        """Broadcasts with `x`, and may have another dtype."""
        if self.chance(0.65):
            return self.partner
        return self.like(*self.broadcastable, dtype=self.rng.choice(self.family.dtypes))

    @property
    def operand(self):
        return self.number if self.chance(0.3) else self.mixed

    # Shapes and dimensions.

    @property
    def shape(self):
        return self.x.shape

    @property
    def rank(self):
        return len(self.shape)

    @property
    def numel(self):
        return self.x.elements.size

    @property
    def size(self):
        return 0 if self.chance(0.02) else self.rng.choice(SMALL_SIZES)

    @cached_property
    def k(self):
        return self.size if self.program.most_elements < 1000 or self.numel > 5000 else self.pick(*LONG_SIZES[:8])

    @cached_property
    def few(self):
        return self.between(1, 3)

    @property
    def narrower(self):
        """A shape that broadcasts to that of `x`."""
        if self.chance(0.55):
            return self.shape
        return tuple(1 if self.chance(0.3) else size for size in self.shape[self.between(0, self.rank) :])

    @property
    def broadcastable(self):
        return self.wider if self.chance(0.08) and not self.writes else self.narrower

    @property
    def wider(self):
        return (*[self.few] * self.between(0, 1), *[self.size if size == 1 else size for size in self.shape])

    @cached_property
    def axis(self):
        return self.between(0, self.rank - 1)

    @cached_property
    def dim(self):
        """`axis`, counted from either end."""
        return self.rank + 1 if self.errs() else self.axis - max(self.rank, 1) * self.chance(0.4)

    @cached_property
    def dim2(self):
        return self.pick(*[dim for dim in range(self.rank) if dim != self.axis] or [0])

    @cached_property
    def dims(self):
        return sorted({self.dim, *[dim for dim in range(self.rank) if dim != self.axis and self.chance(0.4)]})

    @property
    def n(self):
        """The size along `dim`."""
        return self.shape[self.axis] if self.shape else 1

    def resized(self, size):
        """The shape of `x` with this size along `dim`."""
        return tuple(size if dim == self.axis else each for dim, each in enumerate(self.shape))

    @cached_property
    def part(self):
        """No more than `n`."""
        return self.between(min(self.n, 1), self.n)

    @property
    def position(self):
        return self.n if self.errs() else self.between(-self.n, self.n - 1)

    @property
    def order(self):
        return self.rng.sample(range(self.rank), self.rank)

    @property
    def reshaped(self):
        """Another shape for as many elements."""
        sizes = list(self.shape) or [1]
        at = self.rng.randrange(len(sizes))
        factor = self.pick(*[each for each in (1, 2, 3, 4) if sizes[at] % each == 0])
        merged, split = [math.prod(sizes[at : at + 2])], [factor, sizes[at] // factor, *sizes[at + 1 : at + 2]]
        sizes[at : at + 2] = self.pick(merged, split)
        return self.pick(sizes, sizes, sizes[::-1], [-1], [*sizes[:-1], -1], [*sizes[:-1], sizes[-1] + self.errs()])

    def each(self, low, high, count):
        return [self.between(low, high) for _ in range(count)]

    @property
    def equation(self):
        """The arguments of an `einsum` of `x` and another tensor."""
        sizes = dict(zip("abcdef", self.shape, strict=False)) | {"y": self.few, "z": self.between(1, 4)}
        left, right = "abcdef"[: self.rank], self.rng.sample(list(sizes), self.between(1, min(len(sizes), 3)))
        named = sorted({*left, *right})
        result = self.rng.sample(named, self.between(0, len(named)))
        return f"'{left},{''.join(right)}->{''.join(result)}', {self.x}, {self.like(*map(sizes.get, right))}"

    # Subscripts.

    def _slice(self, size):
        start, stop = (self.pick("", self.between(-size - 1, size + 1)) for _ in range(2))
        return self.pick(":", f"{start}:", f":{stop}", f"{start}:{stop}", f"{start}::2", f":{stop}:3")

    def _key(self, advanced):
        parts = []
        for dim, size in enumerate(self.shape):
            if self.chance(0.1):
                parts.append("None")
            if dim == self.axis and advanced:
                parts.append(advanced(size))
            elif advanced and size and self.chance(0.3):
                parts.append(self.index(size, *self.pick((), (1,), (1, 1)), is_signed=True))
            else:
                parts.append(str(self.between(-size, size - 1)) if size and self.chance(0.25) else self._slice(size))
        while parts and parts[-1] == ":":
            parts.pop()
        if parts and parts[0] == ":" and len(parts) >= self.rank:
            parts[0] = "..."
        return ", ".join(parts) or self.pick("...", "None", "()")

    @cached_property
    def basic_key(self):
        return self._key(None)

    @cached_property
    def key(self):
        """Has index tensors, which may name a place twice."""
        shape = self.pick((self.k,), (self.few, 2))
        return self._key(lambda size: self.index(size, *shape, is_signed=True))

    @cached_property
    def unrepeated_key(self):
        def advanced(size):
            listed = self.rng.sample(range(size), min(size, self.few))
            return self.pick(str(listed), self.unrepeated(size, self.part), str(self.mask(size)))

        return self._key(advanced)

    def value_for(self, key):
        """What can be assigned to `x[key]`."""
        shape = self.program.shape_of(f"{self.x}[{key}]")
        return self.element if self.chance(0.3) else self.like(*shape[self.pick(0, 0, 1, 9) :])

    # Numbers and options.

    @property
    def flag(self):
        return self.chance(0.5)

    @property
    def real(self):
        return self.rng.choice(WILD_NUMBERS if self.program.is_wild and self.chance(0.25) else NUMBERS)

    @property
    def number(self):
        return "(0.5-1j)" if self.family.dtypes[-1] in COMPLEXES and self.chance(0.04) else f"({self.real})"

    @property
    def element(self):
        """A number that the dtype of `x` can hold."""
        if self.x.dtype in FLOATS:
            return self.real
        return self.pick("0", "1", "True", *["2", "1.5", "-3"] * (self.x.dtype[0] != "u"))

    @property
    def factor(self):
        return self.pick(2, 1, 0, 3, *[-1, 0.5, -0.3] * (self.x.dtype in FLOATS + COMPLEXES))

    @cached_property
    def dtype(self):
        """One that `x` can be cast to. A float outside an integer's range has no defined value."""
        elements = self.x.elements
        if elements.dtype.kind in "fc" and not (abs(elements) < 127).all():
            return self.pick("bool", *FLOATS, *COMPLEXES)
        is_negative = elements.dtype.kind in "fc" and (elements.real < 0).any()
        return self.pick(*[each for each in DTYPES if not (is_negative and each[0] == "u")], *FLOATS)

    @property
    def wider_dtype(self):
        if self.x.dtype in COMPLEXES:
            return "complex128"
        return self.pick("float64", "float32", *["int64", "int32"] * (self.x.dtype in ("bool", *INTEGERS)))

    @property
    def reduction(self):
        return f"reduction={self.pick('none', 'mean', 'sum')!r}"

    @property
    def memory_format(self):
        last = {4: ["channels_last"] * 2, 5: ["channels_last_3d"] * 2}.get(self.rank, [])
        return f"memory_format=torch.{self.pick('contiguous_format', 'preserve_format', *last)}"

    def maybe(self, argument):
        return argument if self.flag else None

    # Windows over the dimensions after the first two.

    @property
    def spatial(self):
        return self.rank - 2

    @cached_property
    def window(self):
        return [self.between(1, min(size, 3)) for size in self.shape[2:]]

    @property
    def steps(self):
        return self.each(1, 2, self.spatial)

    @property
    def margins(self):
        return [self.between(0, size // 2) for size in self.window]

    @cached_property
    def groups(self):
        return self.pick(*[each for each in (1, 2, 3, self.shape[1] or 1) if self.shape[1] % each == 0])
