"""Makes modules of the table's samples, for the tests of each way to capture and store a graph."""

from dataclasses import dataclass

import rushlight
from rushlight.utils._pytree import tree_flatten, tree_map_only, tree_unflatten
from tests.test_operators import ERRORS, build, check, find, good_cases

Tensor = rushlight.Tensor
# No format holds these, since they cannot be captured.
REFUSED = {
    **dict.fromkeys(("Tensor.apply_", "Tensor.map_", "Tensor.map2_"), "they call Python on each element"),
    "result_type": "a dtype is no result of a graph",
}


def module_of(lib, name, arguments, keywords):
    """A module that makes this call of `lib`'s, and its inputs, which are the call's tensors."""
    leaves, spec = tree_flatten((arguments, keywords))

    class Sample(lib.nn.Module):
        def forward(self, *tensors):
            given = iter([each.clone() for each in tensors])
            own, named = tree_unflatten([next(given) if lib.is_tensor(each) else each for each in leaves], spec)
            results = find(lib, name)(*own, **named)
            results = own[0] if name == "Tensor.__setitem__" else results
            return tuple(results) if isinstance(results, tuple | list) else results

    return Sample(), tuple(each for each in leaves if lib.is_tensor(each))


def seeded(function, inputs):
    rushlight.manual_seed(0)
    return function(*inputs)


def plain(tensor):
    return tensor if tensor.layout is rushlight.strided else tensor.to_dense()


@dataclass
class Sample:
    """A case of a row. `others` are inputs of the same shapes with other values, and `larger` have a size doubled."""

    row: object
    case: object
    dtype: str
    module: object
    example: tuple
    others: tuple
    larger: list

    def check(self, function, inputs):
        """Assert that `function` gives what the call itself does."""
        dense = [tree_map_only(Tensor, plain, seeded(each, inputs)) for each in (function, self.module)]
        check(self.row, *dense)


def works(module, inputs):
    try:
        seeded(module, inputs)
    except (*ERRORS, AssertionError):
        return False
    return True


def doubled(tensors, size):
    def grown(tensor):
        return tensor.repeat(*(2 if each == size else 1 for each in tensor.shape)) if tensor.ndim else tensor

    return tuple(grown(each) if each.layout is rushlight.strided else each for each in tensors)


def samples_of(row):
    """Each good case, in float32 or else in the first dtype that it takes."""
    for case in good_cases(row):
        for dtype in sorted(row.dtypes, key="float32".__ne__):
            module, example = module_of(rushlight, row.name, *build(rushlight, case, dtype))
            if works(module, example):
                others = module_of(rushlight, row.name, *build(rushlight, case, dtype, seed=1))[1]
                others = others if works(module, others) else example
                sizes = sorted({size for each in example for size in each.shape if 1 < size < 64})
                larger = [inputs for size in sizes if works(module, inputs := doubled(others, size))]
                yield Sample(row, case, dtype, module, example, others, larger)
                break


def all_dynamic(example, lib=rushlight):
    """The `dynamic_shapes` for a sample's module."""
    return (tuple([lib.export.Dim.AUTO] * each.ndim for each in example),) if example else None
