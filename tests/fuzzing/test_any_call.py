"""Every public name, called on what its annotations suggest and on anything else, and then what it returned."""

import copy
import inspect
import pickle
import random
import re
from importlib import import_module
from types import ModuleType

import numpy as np

import rushlight as torch
from tests.fuzzing.spoiling import (
    DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    any_answer,
    differentiate,
    fuzz,
    in_any_layout,
    odd_tensor,
)

MODULES = """
    . autograd autograd.forward_ad autograd.functional autograd.graph distributions fft func linalg masked nn
    nn.functional nn.grad nn.init nn.utils nn.utils.parametrize nn.utils.rnn optim optim.lr_scheduler optim.swa_utils
    signal.windows sparse special testing utils utils.checkpoint utils.dlpack
"""
# These reach files, or set something for the rest of the process, as a module's `set_` and `register_` functions do.
# That would make a finding depend on earlier trials.
OUTSIDE = {"save", "load", "from_file", "use_deterministic_algorithms", "__enter__", "__exit__", "__init_subclass__"}
WORDS = [
    "",
    "cpu",
    "meta",
    "sum",
    "mean",
    "none",
    "max",
    "same",
    "reflect",
    "bilinear",
    "ij,jk",
    "weight",
    "\0",
    "\ud800",
]


def nested(innermost, depth, width=1):
    for _ in range(depth):
        innermost = [innermost] * width
    return innermost


class Draw:
    """Makes the arguments of one trial."""

    def __init__(self, rng):
        self.rng, self.made, self.meddles_left = rng, [], 20
        self.shape = [rng.choice([1, 2, 3, 3, 4]) for _ in range(rng.randrange(5))]

    def one_of(self, *makers):
        return self.rng.choice(makers)()

    def tensor(self):
        rng = self.rng
        if self.made and rng.random() < 0.15:
            return rng.choice(self.made)
        made = (torch.rand(self.shape[rng.choice([0, 0, 0, 1, -1]) :]) * 2).to(rng.choice([torch.float32] * 3 + [int]))
        if made.is_floating_point() and rng.random() < 0.4:
            made = self.one_of(made.requires_grad_, lambda: made.requires_grad_().exp())
        self.made.append(odd_tensor(rng, made) if rng.random() < 0.25 else made)
        return self.made[-1]

    def integer(self):
        return self.rng.choice(INTEGERS if self.rng.random() < 0.3 else [0, 1, 1, 2, -1, *self.shape])

    def real(self):
        return self.rng.choice(FLOATS if self.rng.random() < 0.4 else [0.1, 1.0, 2.0])

    def several(self, make):
        return self.rng.choice([list, tuple])(make() for _ in range(self.rng.choice([0, 1, 2, 2, 3, len(self.shape)])))

    def array(self):
        array = np.arange(24.0).astype(self.rng.choice(["f4", "f8", ">f8", "i8", "c16", "?", "O", "U2", "g", "f2,u1"]))
        bytes_apart = np.ndarray((2, 3), "f4", bytes(40), 1, (13, self.rng.choice([4, 5])))
        return self.rng.choice([array, array[::-2], array[:0], array[3], np.broadcast_to(array, (2, 24)), bytes_apart])

    def meddle(self):
        """Change a tensor that the running call may be using."""
        self.meddles_left -= 1
        if self.meddles_left > 0 and self.made:
            with any_answer():
                changed, other = self.rng.choice(self.made), self.tensor().detach()
                self.one_of(lambda: setattr(changed, "data", other), changed.set_, lambda: changed.data.resize_(10_000))

    def function(self):
        def answer(*arguments, **keywords):
            self.meddle()
            return self.one_of(
                lambda: arguments[0] * 2, lambda: arguments[0].sum(), lambda: arguments, self.anything, lambda: 1 / 0
            )

        return answer

    def impostor(self):
        """It passes for a number, a sequence or an array, and gives a new answer each time."""

        def answering(make):
            return lambda *_, **__: self.meddle() or make()

        answers = {
            **dict.fromkeys(["__index__", "__len__"], self.integer),
            **dict.fromkeys(["__getitem__", "__torch_function__", "__dlpack__", "__dlpack_device__"], self.anything),
            "__float__": self.real,
            "__array__": self.array,
        }
        chosen = self.rng.choices([["__index__"], ["__len__", "__getitem__"], *([name] for name in answers)], k=2)
        base = self.rng.choice([object, object, list, tuple, int, float])
        return type("Impostor", (base,), {name: answering(answers[name]) for names in chosen for name in names})()

    def shrinking_list(self):
        class Emptier:
            def __index__(_):
                victim.clear()
                return 1

        victim = [Emptier(), *self.several(self.integer)]
        return victim

    def generator(self):
        state = torch.Generator().get_state()
        start = self.rng.choice([0, 8, 24, 24, 5016])
        state[start : start + self.rng.choice([4, 4992])] = self.rng.choice([0, 0, 255])
        return torch.Generator().set_state(state)

    def module(self):
        width = self.shape[-1] if self.shape else 1
        return self.rng.choice([torch.nn.BatchNorm1d, torch.nn.LazyLinear, torch.nn.LayerNorm])(width)

    def anything(self):
        circle = [1.0]
        circle.insert(self.rng.randrange(2), circle)
        return self.one_of(
            *self.hints().values(), self.array, self.array, self.impostor, self.impostor, self.shrinking_list,
            lambda: self.rng.choice([None, ..., 1j, 10**400, b"abcdefgh", bytearray(16), {}, {"a": 1}, object(), int]),
            lambda: self.rng.choice([circle, nested(1.0, 64), nested(1.0, 65), nested(1, 2000), range(2**62)]),
            lambda: slice(self.integer(), self.integer(), self.integer()),
            lambda: self.several(self.anything),
            lambda: self.tensor().tolist(),
        )  # fmt: skip

    def hints(self):
        """The first of these words that an annotation holds says what suits it."""
        return {
            "Callable": self.function,
            "Generator": self.generator,
            "Module": self.module,
            "Optimizer": lambda: torch.optim.SGD([torch.nn.Parameter(self.tensor())], momentum=0.5),
            "Storage": lambda: self.one_of(self.tensor().untyped_storage, self.tensor().storage),
            "ParamsT": lambda: self.several(self.tensor),
            "[Tensor": lambda: self.several(self.tensor),
            "Tensor": self.tensor,
            "Operand": lambda: self.one_of(self.tensor, self.real),
            "Ints": lambda: self.several(self.integer),
            "[int": lambda: self.several(self.integer),
            "DType": lambda: self.rng.choice([*DTYPES, torch.qint8, torch.float8_e5m2]),
            "Device": lambda: self.rng.choice(["cpu", "cpu", "meta", torch.device("cpu", 3)]),
            "memory_format": lambda: self.rng.choice([torch.channels_last, torch.preserve_format]),
            "Layout": lambda: self.rng.choice(LAYOUTS),
            "bool": lambda: self.rng.random() < 0.5,
            "int": self.integer,
            "float": self.real,
            "Number": self.real,
            "str": lambda: self.rng.choice(WORDS),
        }

    def argument(self, annotation):
        suited = [make for word, make in self.hints().items() if word in str(annotation)]
        return suited[0]() if suited and self.rng.random() < 0.88 else self.anything()

    def call(self, function, tell):
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            parameters = [inspect.Parameter("arguments", inspect.Parameter.VAR_POSITIONAL)]
        arguments, keywords = [], {}
        for each in parameters:
            if each.kind is each.VAR_POSITIONAL:
                arguments += self.several(lambda each=each: self.one_of(self.tensor, lambda: self.argument(each)))
            elif each.default is each.empty and each.kind < each.VAR_POSITIONAL:
                arguments.append(self.argument(each.annotation))
            elif each.kind is not each.VAR_KEYWORD and (each.default is each.empty or self.rng.random() < 0.25):
                keywords[each.name] = self.argument(each.annotation)
        if hasattr(function, "_definition") and self.rng.random() < 0.1:
            keywords["out"] = self.one_of(self.tensor, self.anything)
        tell(f"({', '.join(type(each).__name__ for each in [*arguments, *keywords.values()])})")
        return function(*arguments, **keywords)

    def use(self, owner, name, tell):
        """Call the attribute, or else write or delete it."""
        tell(f".{name}")
        found = getattr(owner, name)
        if callable(found):
            return self.call(found, tell)
        if not isinstance(owner, ModuleType):
            self.one_of(lambda: setattr(owner, name, self.argument(type(found))), lambda: delattr(owner, name))
        return owner


def usable_names(owner):
    hidden = r"_|set_|register_" if isinstance(owner, ModuleType) else r"_(?!_.*__$)"
    return [name for name in dir(owner) if not re.match(hidden, name) and name not in OUTSIDE]


def is_expendable(value):
    """Whether it is an object of the library's that later trials will not need."""
    if isinstance(value, type | ModuleType) or value is torch.default_generator or hasattr(value, "_definition"):
        return False
    return any(base.__module__.startswith("rushlight") for base in type(value).__mro__)


def trial(subject, rng, describe):
    (make_owner, name), draw, story = subject, Draw(rng), []

    def tell(text):
        story.append(text)
        describe("".join(story))

    with torch.enable_grad(), torch.inference_mode(False), any_answer():
        result = draw.use(make_owner(draw), name, tell)
        for _ in range(4 * is_expendable(result)):
            with any_answer():
                draw.use(result, rng.choice(usable_names(result)), tell)
        with any_answer():
            result = draw.call(result, tell) if callable(result) else result
        tell(", and then its result")
        with any_answer():
            rng.choice([repr, copy.deepcopy, pickle.dumps])(result)
        return differentiate([result, draw.made], rng)


def test_functions_and_classes():
    modules = {name: import_module(f"rushlight.{name}".rstrip(".")) for name in MODULES.split()}
    fuzz(
        trial,
        {
            f"{place}.{name}": (lambda draw, module=module: module, name)
            for place, module in modules.items()
            for name in usable_names(module)
            if callable(found := getattr(module, name, None)) and str(found.__module__).startswith("rushlight")
        },
    )


def test_members():
    owners = {
        "Tensor": Draw.tensor,
        "sparse Tensor": lambda draw: odd_tensor(draw.rng, in_any_layout(draw.rng, torch.rand(2, 2, 2).tril())),
        "Size": lambda draw: torch.Size(draw.several(draw.integer)),
        "UntypedStorage": lambda draw: draw.tensor().untyped_storage(),
        "TypedStorage": lambda draw: draw.tensor().storage(),
        "Generator": lambda draw: torch.Generator(),
        "dtype": lambda draw: draw.rng.choice(DTYPES),
        "device": lambda draw: torch.device("cpu"),
        "Node": lambda draw: (torch.ones(2, requires_grad=True) * torch.ones(2)).grad_fn,
        "Module": Draw.module,
    }
    samples = {kind: make(Draw(random.Random(0))) for kind, make in owners.items()}
    fuzz(
        trial, {f"{kind}.{name}": (make, name) for kind, make in owners.items() for name in usable_names(samples[kind])}
    )
