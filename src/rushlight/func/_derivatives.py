"""Transforms that differentiate. Inputs and results may be nested in tuples, lists and dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from functools import wraps
from itertools import accumulate
from typing import Any

from .._base.scopes import Setting
from .._core import Tensor, thread_state
from .._kinds.batched import batch, unbatch
from .._kinds.batching.levels import Level
from .._kinds.dual import DualLevel
from .._ops.memory.create import ones, ones_like, zeros, zeros_like
from .._ops.shape.join import cat
from ..autograd.grad_mode import enable_grad
from ..utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_map
from ._duals import tangent_at, with_tangent
from ._tape import Tape
from ._vmap import vmap

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _tensors(tree: Any, name: str, role: str, error: type[Exception] = RuntimeError) -> tuple[list[Tensor], TreeSpec]:
    leaves, form = tree_flatten(tree)
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise error(f"{name}(): {role} must be tensors, but there is a {type(leaf).__name__}")
    return leaves, form


class _Call:
    """The inputs and results of one call. `name` is that of the transform, for errors."""

    def __init__(self, name: str, primals: tuple[Any, ...], has_aux: bool, is_forward: bool) -> None:
        self.name, self.has_aux = name, has_aux
        errors = (RuntimeError, ValueError) if is_forward else (ValueError, RuntimeError)
        self.inputs, self.input_form = _tensors(primals, name, "the inputs to differentiate by", errors[0])
        for each in self.inputs:
            if not each.dtype._is_inexact:
                raise errors[1](f"{name}(): cannot differentiate by a tensor of {each.dtype}")

    def take_results(self, returned: Any) -> None:
        if self.has_aux:
            if not isinstance(returned, tuple) or len(returned) != 2:
                raise RuntimeError(f"{self.name}(): with has_aux=True, the function must return a pair (output, aux)")
            returned, self._aux = returned
        self.outputs, self.output_form = _tensors(returned, self.name, "the function's results")
        if not self.outputs:
            raise RuntimeError(f"{self.name}(): the function must return at least one tensor")

    def value(self) -> Any:
        return self.output_form.unflatten(self.outputs)

    def aux(self) -> tuple[Any, ...]:
        """The extra result, if there is one."""
        return (self._aux,) if self.has_aux else ()

    def vectors(self, tree: Any, role: str, models: list[Tensor], form: TreeSpec) -> list[Tensor]:
        """The leaves of tangents or cotangents, which must match the inputs or the outputs."""
        vectors, own_form = _tensors(tree, self.name, role)
        if own_form != form:
            raise RuntimeError(f"{self.name}(): {role} must have the form {form}, not {own_form}")
        for vector, model in zip(vectors, models, strict=True):
            if vector.shape != model.shape or vector.dtype.is_complex > model.dtype.is_complex:
                raise RuntimeError(
                    f"{self.name}(): among {role}, one of shape {list(vector.shape)} and {vector.dtype} does not suit "
                    f"a tensor of shape {list(model.shape)} and {model.dtype}"
                )
        return vectors


class _Run(_Call):
    """A call that is recorded, for the reverse mode."""

    def __init__(self, name: str, func: Function, primals: tuple[Any, ...], has_aux: bool) -> None:
        super().__init__(name, primals, has_aux, is_forward=False)
        self.tape = Tape()
        watched = self.input_form.unflatten(map(self.tape.watch, self.inputs))
        with closing(self.tape), enable_grad():
            returned = func(*watched)
        self.take_results(returned)

    def value(self) -> Any:
        return self.output_form.unflatten(map(self.tape.released, self.outputs))

    def aux(self) -> tuple[Any, ...]:
        return (tree_map(self.tape.released, self._aux),) if self.has_aux else ()

    def pull_back(self, cotangents: Sequence[Tensor], retain_graph: bool, create_graph: bool = True) -> list[Tensor]:
        create_graph = create_graph and self.tape.is_wanted([*self.outputs, *cotangents])
        return self.tape.pull_back(self.outputs, cotangents, retain_graph, create_graph)


class _DualRun(_Call):
    """A call on dual tensors, for the forward mode."""

    def __init__(self, name: str, func: Function, primals: tuple[Any, ...], has_aux: bool) -> None:
        super().__init__(name, primals, has_aux, is_forward=True)
        self.func = func

    def push_forward(self, tangents: Sequence[Tensor], strict: bool = False, is_recorded: bool = False) -> list[Tensor]:
        """Run the function, and return the tangent of each result."""
        level = DualLevel(is_recorded)
        with level, Setting(thread_state, tangents_enabled=True, inference=False):
            duals = [with_tangent(*pair, level, is_borrowed=True) for pair in zip(self.inputs, tangents, strict=True)]
            self.take_results(self.func(*self.input_form.unflatten(duals)))
            with enable_grad() if is_recorded else nullcontext():
                found = [tangent_at(each, level) for each in self.outputs]
        if strict and any(each is None for each in found):
            raise RuntimeError(f"{self.name}(): with strict=True, every result must depend on the inputs")
        return [zeros_like(model) if each is None else each for each, model in zip(found, self.outputs, strict=True)]

    def push_rows(self, rows: Sequence[Tensor], randomness: str) -> list[Tensor]:
        """As `push_forward` for each row of the tangents. Only they are batched, so the primals are computed once."""
        level = Level(len(rows[0]), randomness, is_mapped=False)
        with level:
            return [unbatch(each, level) for each in self.push_forward([batch(each, level) for each in rows])]


def jvp_of_rows(func: Function, primals: tuple[Tensor, ...], rows: Sequence[Tensor]) -> list[Tensor]:
    """The tangent of each result for each row of the inputs' tangents."""
    return _DualRun("jvp", func, primals, False).push_rows(rows, "same")


def _chosen(
    name: str, func: Function, argnums: Argnums, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Function, tuple[Any, ...]]:
    """`func` as a function of the arguments that `argnums` names, and those arguments."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    count = len(arguments)
    if not numbers or not all(isinstance(each, int) and -count <= each < count for each in numbers):
        raise RuntimeError(f"{name}(): argnums must name some of the {count} positional arguments, but is {argnums!r}")
    places = [each % count for each in numbers]
    if len(set(places)) < len(places):
        raise RuntimeError(f"{name}(): argnums={argnums} names an argument twice")

    def of_chosen(*chosen: Any) -> Any:
        replaced = dict(zip(places, chosen, strict=True))
        return func(*(replaced.get(at, each) for at, each in enumerate(arguments)), **keywords)

    return of_chosen, tuple(arguments[at] for at in places)


def _by_argnums(form: TreeSpec, leaves: Sequence[Tensor], argnums: Argnums) -> Any:
    trees = form.unflatten(leaves)
    return trees if isinstance(argnums, tuple) else trees[0]


def _gradient(name: str, func: Function, argnums: Argnums, has_aux: bool, call: Any) -> tuple[Any, _Run]:
    run = _Run(name, *_chosen(name, func, argnums, *call), has_aux)
    output = run.outputs[0]
    if not run.output_form.is_leaf() or output.ndim or output.dtype.is_complex:
        raise RuntimeError(
            f"{name}(): the function must return one real 0-d tensor, but it returned the shapes "
            f"{[list(each.shape) for each in run.outputs]} and {output.dtype}; reduce them, or use vjp or jacrev"
        )
    is_wanted = run.tape.is_wanted([output])
    is_kept = is_wanted or run.tape.is_wanted([each for each in tree_leaves(run.aux()) if isinstance(each, Tensor)])
    found = run.tape.pull_back([output], [ones((), dtype=output.dtype, device=output.device)], is_kept, is_wanted)
    return _by_argnums(run.input_form, found, argnums), run


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that returns one number, by the arguments that `argnums` names.

    With `has_aux` the function returns `(number, aux)`, and the result is `(gradient, aux)`.
    """

    @wraps(func, updated=())
    def gradient(*arguments: Any, **keywords: Any) -> Any:
        found, run = _gradient("grad", func, argnums, has_aux, (arguments, keywords))
        return (found, *run.aux()) if has_aux else found

    return gradient


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """As `grad`, but the result is the gradient and then whatever the function returns."""

    @wraps(func, updated=())
    def both(*arguments: Any, **keywords: Any) -> Any:
        found, run = _gradient("grad_and_value", func, argnums, has_aux, (arguments, keywords))
        return found, (run.value(), *run.aux()) if has_aux else run.value()

    return both


def _run_for_pull_backs(name: str, func: Function, primals: tuple[Any, ...], has_aux: bool) -> _Run:
    run = _Run(name, func, primals, has_aux)
    for each in run.outputs:
        if not each.dtype._is_inexact:
            raise RuntimeError(f"{name}(): a result of {each.dtype} has no derivative; return it as aux")
    return run


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function that multiplies cotangents, shaped like that result, by the Jacobian.

    It returns a tuple with one gradient for each of `primals`. With `has_aux`, the aux comes third.
    """
    run = _run_for_pull_backs("vjp", func, primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        vectors = run.vectors(cotangents, "the cotangents", run.outputs, run.output_form)
        return run.input_form.unflatten(run.pull_back(vectors, retain_graph, create_graph is not False))

    return run.value(), pull_back, *run.aux()


def jvp(func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative in the direction `tangents`. With `has_aux`, the aux comes third.

    A result that does not depend on the inputs has zeros for its derivative, or is an error if `strict` is set.
    """
    if not isinstance(primals, tuple) or not tree_leaves(primals):
        raise RuntimeError("jvp(): primals must be a tuple of the function's arguments, with at least one tensor")
    run = _DualRun("jvp", func, primals, has_aux)
    found = run.push_forward(run.vectors(tangents, "the tangents", run.inputs, run.input_form), strict)
    return run.value(), run.output_form.unflatten(found), *run.aux()


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and a function of tangents that gives what `jvp` would, without running `func` again."""
    # Only the linear map from tangents to tangents is recorded. It is then replayed by transposing it twice.
    run, forth, back = _DualRun("linearize", func, primals, False), Tape(), Tape()
    with closing(forth):
        pushed = run.push_forward([forth.watch(zeros_like(each)) for each in run.inputs], is_recorded=True)
    smooth = [each for each in pushed if each.dtype._is_inexact]
    with closing(back), enable_grad():
        slopes = forth.pull_back(smooth, [back.watch(ones_like(each)) for each in smooth], True, True)

    def derivative(*tangents: Any) -> Any:
        vectors = run.vectors(tangents, "the tangents", run.inputs, run.input_form)
        if [each.dtype for each in vectors] != [each.dtype for each in run.inputs]:
            raise RuntimeError(f"linearize(): the tangents must have the dtypes {[each.dtype for each in run.inputs]}")
        found = iter(back.pull_back(slopes, vectors, True, back.is_wanted([*slopes, *vectors])))
        return run.output_form.unflatten(next(found) if each.dtype._is_inexact else zeros_like(each) for each in pushed)

    return run.value(), derivative


def on_unit_vectors(
    product: Function, models: Sequence[Tensor], chunk_size: int | None = None
) -> list[Sequence[Tensor]]:
    """Apply a linear map of rows to each element of the models. `[i][j]` stacks its result `i` for model `j`."""
    sizes = [each.numel() for each in models]
    total, chunks = sum(sizes), []
    step = chunk_size or max(total, 1)
    for start in range(0, max(total, 1), step):
        units = []
        for model, first in zip(models, accumulate(sizes, initial=0), strict=False):
            unit = zeros(min(step, total - start), model.numel(), dtype=model.dtype, device=model.device)
            unit.diagonal(start - first).fill_(1)
            units.append(unit.view(len(unit), *model.shape))
        chunks.append(product(units))
    return [(cat(parts) if len(parts) > 1 else parts[0]).split(sizes) for parts in zip(*chunks, strict=True)]


def _jacobian(run: _Call, argnums: Argnums, block: Callable[[int, int], Tensor]) -> Any:
    """`block` gives the elements for an output and an input."""
    if any(each.dtype.is_complex for each in (*run.inputs, *run.outputs)):
        raise RuntimeError(f"{run.name}(): the inputs and results must be real; use view_as_real, or vjp and jvp")
    rows = [
        [block(row, at).reshape(output.shape + input.shape) for at, input in enumerate(run.inputs)]
        for row, output in enumerate(run.outputs)
    ]
    tree = run.output_form.unflatten(_by_argnums(run.input_form, row, argnums) for row in rows)
    return (tree, *run.aux()) if run.has_aux else tree


def jacrev(func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None) -> Function:
    """The Jacobian by the arguments that `argnums` names, from a backward pass for all elements of the result at once.

    It is nested as the result is, and within that as the inputs are. A block has the result's shape and then the
    input's. `chunk_size` bounds memory, by taking so many elements at a time.
    """
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"jacrev(): chunk_size must be positive or None, got {chunk_size}")

    @wraps(func, updated=())
    def jacobian(*arguments: Any, **keywords: Any) -> Any:
        run = _run_for_pull_backs("jacrev", *_chosen("jacrev", func, argnums, arguments, keywords), has_aux)
        found = on_unit_vectors(
            vmap(lambda units: run.pull_back(units, True), randomness="same"), run.outputs, chunk_size
        )
        return _jacobian(run, argnums, lambda output, input: found[input][output])

    return jacobian


def jacfwd(func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error") -> Function:
    """As `jacrev`, but in forward mode, which is cheaper if the inputs have fewer elements than the results.

    `randomness` is as for `vmap`, over the elements of the inputs.
    """

    @wraps(func, updated=())
    def jacobian(*arguments: Any, **keywords: Any) -> Any:
        run = _DualRun("jacfwd", *_chosen("jacfwd", func, argnums, arguments, keywords), has_aux)
        if randomness in ("error", "same"):
            found = on_unit_vectors(lambda units: run.push_rows(units, randomness), run.inputs)
        else:
            found = _run_for_each_element(run, randomness)
        return _jacobian(run, argnums, lambda output, input: found[output][input].movedim(0, -1))

    return jacobian


def _run_for_each_element(run: _DualRun, randomness: str) -> list[Sequence[Tensor]]:
    """Each column of the Jacobian from a run of its own. The aux is that of the first."""
    columns = vmap(lambda units: [*run.push_forward(units), *tree_leaves(run.aux())], randomness=randomness)
    found = on_unit_vectors(columns, run.inputs)
    if run.has_aux:
        run._aux = tree_flatten(run._aux)[1].unflatten(cat(each)[0] for each in found[len(run.outputs) :])
    return found


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """The second derivatives: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(func, argnums), argnums)
