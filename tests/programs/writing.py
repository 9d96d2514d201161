"""Writes a random program, each step from what the earlier ones gave."""

import itertools
import math
import random
from contextlib import suppress
from functools import cache

import torch

from tests.programs.checking import VARIABLE, Data, Diverged, Lockstep, Step
from tests.programs.drawing import Draw
from tests.programs.family import Family
from tests.programs.prelude import DTYPES, FLOATS, MOST_ELEMENTS, STARTS
from tests.programs.table import TOPICS
from tests.programs.values import EPSILON, INEXACT, Accuracy

# How often a program of each theme takes a step from each topic.
THEMES = (
    {"elementwise": 30, "views": 10, "copies": 10, "writes": 5, "indexing": 10, "reductions": 15, "sorting": 5},
    {"elementwise": 10, "views": 10, "copies": 5, "reductions": 10, "products": 15, "layers": 25, "losses": 10},
    {"elementwise": 10, "views": 8, "indexing": 15, "reductions": 15, "sorting": 10, "products": 8, "spectra": 8},
    {"elementwise": 70, "views": 5, "copies": 8, "writes": 8, "reductions": 8},
    {"elementwise": 10, "views": 45, "copies": 5, "writes": 35, "indexing": 5},
)
COMMON_DTYPES = ("float32",) * 7 + ("float64",) * 7 + ("int64", "float16", "bfloat16", "complex64")
COMPILED_SHARE = 0.35


class Program:
    def __init__(self, seed, counts):
        self.rng = rng = random.Random(seed)
        self.lockstep, self.counts = Lockstep(counts), counts
        self.pool, self.leaves, self.names = [], [], map("v{}".format, itertools.count(1))
        self.theme = rng.choice(THEMES)
        self.dtype = rng.choice(DTYPES + COMMON_DTYPES)
        # A wild program has NaN, infinities and extreme integers. Any other drops such results.
        self.is_wild = rng.random() < 0.35
        self.kinds = ("special", "special", "ties", "normal") if self.is_wild else ("normal", "normal", "ties", "unit")
        self.has_gradients = not self.is_wild and self.dtype in INEXACT and rng.random() < 0.7
        self.most_elements = rng.choices((0, 300, 5000, 100_000), (88, 9, 2.5, 0.5))[0]
        self.is_compiled = rng.random() < COMPILED_SHARE
        self.dropped, self.fewest_deferred = set(), 16384 if self.most_elements > 16384 else 1

    def run(self):
        self.counts["programs"] += 1
        try:
            for _ in range(self.rng.randint(6, 24)):
                topic = self.rng.choices(list(self.theme), self.theme.values())[0]
                with suppress(OverflowError):  # An operand would be too large.
                    self._take_step(self.rng.choice(TOPICS[topic]))
            self._differentiate_all()
        except Diverged:
            self.counts["programs cut short"] += 1
            return
        self.lockstep.check_untouched()
        if self.is_compiled and self.lockstep.steps:
            self.dropped = {step.name for step in self.lockstep.steps if self.rng.random() < 0.6}
            self.lockstep.check_compiled(self.dropped, self.fewest_deferred)
            self.counts["steps compiled"] += sum(bool(step.operator) for step in self.lockstep.steps)

    def step(self, expression, before="", **options):
        name = next(self.names)
        return Step(name, f"{before}{name} = {expression}", **options)

    def data(self, kind, shape, dtype, view=""):
        return Data(next(self.names), (kind, self.rng.randrange(STARTS), shape, dtype), view)

    def _run(self, expression, before="", **options):
        step = self.step(expression, before, **options)
        made = self.lockstep.run(step)
        if step.operator and step in self.lockstep.outcomes:
            self.counts["steps"] += 1
            self.counts["operator", step.operator] += bool(made)
        return step, made

    def given(self, step):
        """Add an operand."""
        made = self.lockstep.run(step)
        if not made:
            raise Diverged
        (made,) = made
        self.pool.insert(0, made)
        if made.is_leaf:
            self.leaves.append(made)
        return made

    def shape_of(self, expression):
        try:
            return tuple(eval(expression, self.lockstep.theirs).shape)
        except (IndexError, RuntimeError):
            return ()

    def _spell(self, row):
        """A form of the call, whether it is in place, and whether it is a function."""
        name, is_about_x = row.name.removeprefix("Tensor."), row.template.partition(",")[0] == "{x}"
        forms = [] if row.name.startswith("Tensor.") else ["function"]
        forms += ["method"] * (is_about_x and hasattr(torch.Tensor, name))
        chosen = self.rng.choice(forms)
        if is_about_x and hasattr(torch.Tensor, f"{name}_") and self.rng.random() < 0.25:
            chosen, name = "in place", f"{name}_"
        if chosen == "function":
            return f"{name if '.' in name else f'torch.{name}'}({row.template})", chosen
        return f"{{x}}.{name}({row.template.partition(', ')[2]})", chosen

    def _take_step(self, row):
        family = row.family
        template, spelling = self._spell(row) if row.name else (row.template, "in place" * row.writes)
        draw = Draw(self, family, writes=spelling == "in place")
        expression, before = draw.fill(template), ""
        if row.writes:
            if expression.startswith(f"{draw.x} ") and "[" in draw.x.source:
                return  # A tuple's item cannot be assigned.
            expression, before = draw.x, f"{expression}; "
        if self.has_gradients and self.rng.random() < 0.03:
            before = f"with torch.no_grad(): {before}"
        options = {"operator": row.name or row.template, "accuracy": family.accuracy}
        options |= {"has_layout": family.has_layout, "topic": family.topic}
        step, made = self._run(expression, before, writes=draw.writes, **options)
        if draw.writes:
            if not self._is_usable(draw.x):
                raise Diverged
            return
        operands = self.lockstep.operands(step)
        if before.startswith("with"):  # A view made there requires gradients, but passes none.
            made = [each for each in made if not each.theirs.requires_grad]
        usable = [each for each in made if self._is_usable(each)]
        if len(usable) == len(made) and self.rng.random() < 0.5:
            # One operand may have been computed from another.
            through = self.lockstep.steps if sum(each.theirs.requires_grad for each in operands) > 1 else [step]
            self._differentiate(made, operands, step.operator, through, may_disturb=True)
        if spelling == "function" and len(made) == 1 and self.rng.random() < 0.15 and takes_out(row.name):
            self._repeat_with_out(expression, made[0], options)
        self.pool += [each for each in usable[:3] if not each.has_other_layout]

    def _is_usable(self, variable):
        size = math.prod(filter(None, variable.shape))
        if size > MOST_ELEMENTS // 2 or len(variable.shape) > 6 or variable.dtype not in DTYPES:
            return False
        if self.is_wild and variable.dtype in FLOATS:
            return True
        return variable.is_finite and variable.is_moderate

    def _repeat_with_out(self, call, result, options):
        if result.theirs.requires_grad and self.rng.random() < 0.9:
            return
        draw = Draw(self, Family("out", Accuracy.EXACT), writes=True)
        dtype = draw.pick("float64", "int64", "complex128") if draw.chance(0.1) else result.dtype
        out = draw.make(result.shape, dtype, "normal", has_grad=False) if draw.chance(0.7) else None
        if out is None or out.overlaps_itself:
            out, options = f"torch.empty(0, dtype={dtype}, device=device)", options | {"has_layout": False}
        _, made = self._run(f"{call[:-1]}, out={out})", writes=True, epsilon=EPSILON.get(result.dtype, 0), **options)
        self.counts["steps with out="] += len(made)
        if made and not self._is_usable(made[0]) and out in self.pool:
            self.pool.remove(out)

    def _seeds(self, outputs):
        return [f"data('normal', {self.rng.randrange(STARTS)}, {each.shape}, {each.dtype!r})" for each in outputs]

    def _differentiate(self, outputs, inputs, operator, through, may_disturb=False):
        outputs = [each for each in outputs if each.theirs.requires_grad and each.dtype in INEXACT][:8]
        involved = [*inputs, *outputs]
        inputs = list(dict.fromkeys(each for each in inputs if each.theirs.requires_grad))
        if not outputs or not inputs:
            return
        epsilon = max(
            EPSILON.get(each.dtype, 0)
            for each in (involved if may_disturb else self.pool)
            if each.theirs.requires_grad or may_disturb
        )
        options = {"accuracy": Accuracy.DERIVED, "epsilon": epsilon, "is_derivative": True, "through": tuple(through)}
        # A write gives a view a new history, which does not lead to it from earlier results.
        if may_disturb and self.rng.random() < 0.2 and not any(each.is_view for each in inputs):
            self._disturb(self.rng.choice(involved))
        goes_on = self.rng.random() < 0.4
        seeds = self._seeds(outputs)
        if goes_on:  # The second derivative also goes to the first one's seed.
            seeds[0] = self._run(f"{seeds[0]}.requires_grad_()")[1][0]
        call = f"gradients({_listed(outputs)}, {_listed(inputs)}, {_listed(seeds)}, {goes_on})"
        _, firsts = self._run(call, operator=f"derivative of {operator}", **options)
        self.counts["first derivatives"] += bool(firsts)
        if goes_on and firsts and all(map(self._is_usable, firsts)):
            inputs = [each for each in inputs if not self._comes_from(each, inputs)]
            call = f"gradients({_listed(firsts)}, {_listed([*inputs, seeds[0]])}, {_listed(self._seeds(firsts))})"
            _, seconds = self._run(call, operator=f"second derivative of {operator}", **options)
            self.counts["second derivatives"] += bool(seconds)

    def _comes_from(self, variable, others):
        """A second derivative by such a variable depends on whether a rule is written with its input or its result."""
        names = set(VARIABLE.findall(variable.source))
        for step in reversed(self.lockstep.steps):
            if step.name in names:
                names.update(step.mentioned)
        return any(each is not variable and each.source in names for each in others)

    def _disturb(self, variable):
        """Write to a tensor, which spoils a derivative only if that has saved it."""
        if not variable.overlaps_itself:
            self._run(
                f"{variable}.copy_({variable}.clone())",
                "with torch.no_grad(): ",
                operator="copy_",
                writes=True,
                has_layout=False,
            )

    def _differentiate_all(self):
        """Through the whole program, unless 16 bits would leave too few digits."""
        recorded = [each for each in self.pool if each.theirs.requires_grad]
        if all(EPSILON[each.dtype] < 1e-4 and self._is_usable(each) for each in recorded):
            outputs = [each for each in recorded if each not in self.leaves]
            self._differentiate(self.rng.sample(outputs, len(outputs)), self.leaves, "a program", self.lockstep.steps)


@cache
def takes_out(name):
    """Whether PyTorch's function does. It has that form if it has an overload with such a parameter."""
    packet = getattr(torch.ops.aten, name.removeprefix("torch.").replace(".", "_"), None)
    return packet is not None and any("out" in each for each in packet.overloads())


def _listed(items):
    return f"[{', '.join(map(str, items))}]"
