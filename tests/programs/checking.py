"""Runs a program's steps on both libraries in lockstep.

After each step the oracle's result is overwritten with ours. So both start every step from the same bits, and rounding
can neither build up nor flip a comparison. Our own run is never touched, so a compiled run can be held against it.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import torch

import rushlight
from rushlight import _core
from tests.programs.known import ASPECTS, CRASHES, ELEMENTS, REFUSALS, SPOILED, Case, excused
from tests.programs.prelude import names
from tests.programs.values import EPSILON, INEXACT, Accuracy, allowance, distance, largest, name_of, overwrite, read

ERRORS = (IndexError, TypeError, ValueError, RuntimeError)
VARIABLE = re.compile(r"\bv\d+\b")


class Difference(AssertionError):
    def __init__(self, step, aspect, detail):
        super().__init__(f"{aspect}: {detail}")
        self.step, self.aspect, self.detail = step, aspect, detail


class Diverged(Exception):
    """The libraries differ in a known way, and the program cannot go on."""


@dataclass(eq=False)
class Step:
    name: str  # The variable that `source` assigns.
    source: str
    operator: str = ""  # Empty if the step only makes an operand.
    accuracy: Accuracy = Accuracy.EXACT
    epsilon: float = 0  # Of what the results were computed in, if that is coarser than their dtype.
    writes: bool = False
    has_layout: bool = True
    is_derivative: bool = False
    topic: str = ""
    through: tuple = ()  # The steps that a derivative goes through.
    given: tuple = ()  # The elements of its operands when it ran.

    @cached_property
    def code(self):
        return compile(self.source, "<program>", "exec")

    def execute(self, scope):
        exec(self.code, scope)

    @cached_property
    def mentioned(self):
        return VARIABLE.findall(self.source)

    def run(self, scope):
        """The results as a list, or the exception."""
        try:
            self.execute(scope)
        except Exception as error:
            return error.with_traceback(None)
        result = scope[self.name]
        return list(result) if isinstance(result, tuple | list) else [result]


class Data(Step):
    """Makes a tensor. It is the commonest step, and so spares itself the parser."""

    def __init__(self, name, arguments, view):
        super().__init__(name, f"{name} = data{arguments}{view}")
        self.arguments, self.view, self.mentioned = arguments, _view(view), [name]

    def execute(self, scope):
        scope[self.name] = self.view(scope["data"](*self.arguments), scope["torch"])


@lru_cache(4096)
def _view(source):
    return eval(f"lambda tensor, torch: tensor{source}")


class Variable:
    """A tensor of the program, as each library has it."""

    def __init__(self, source, ours, theirs, elements):
        self.source, self.ours, self.theirs = source, ours, theirs
        self.shape, self.dtype, self.elements = tuple(theirs.shape), name_of(theirs.dtype), elements
        self.has_other_layout = False
        self.memory = theirs.untyped_storage()._cdata
        self.is_leaf = theirs.requires_grad and (theirs if theirs._base is None else theirs._base).is_leaf

    def __str__(self):
        return self.source

    @property
    def is_view(self):
        return self.theirs._base is not None or self.ours._base is not None

    def reread(self):
        self.elements = read(self.ours)
        for stale in "is_finite", "scale":
            vars(self).pop(stale, None)

    @cached_property
    def is_finite(self):
        return self.dtype not in INEXACT or bool(np.isfinite(self.elements).all())

    @cached_property
    def scale(self):
        return largest(self.elements)

    @property
    def is_moderate(self):
        return self.dtype not in INEXACT or self.scale < (50 if self.dtype == "float16" else 2e4)

    @cached_property
    def overlaps_itself(self):
        reach = 1
        for stride, size in sorted(zip(self.theirs.stride(), self.shape, strict=True)):
            if size > 1 and stride < reach:
                return True
            reach += stride * (size - 1)
        return False


def form(tensor):
    return tuple(tensor.shape), name_of(tensor.dtype)


def layout(tensor):
    """The strides that matter, which decide whether a later `view` works."""
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1 and tensor.numel()]


def kind_of(outcome):
    if not isinstance(outcome, Exception):
        return "no error"
    return next((kind for kind in ERRORS if isinstance(outcome, kind)), type(outcome)).__name__


def summary(outcome):
    if isinstance(outcome, Exception):
        return f"{type(outcome).__name__}: {outcome}"
    return "no error" + " and no elements" * (getattr(outcome[0], "numel", list)() == 0 if outcome else False)


def describe(wrong, got, want, operands=()):
    at = tuple(np.argwhere(wrong)[0].tolist())
    given = [each.elements[at].item() for each in operands if each.shape == got.shape]
    return f"{got[at]} for {want[at]} at {at}, in {wrong.sum()} of {wrong.size}; operands there {given}"


@dataclass
class Lockstep:
    counts: Counter = field(default_factory=Counter)
    steps: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)  # The tensors that each name holds.
    outcomes: dict = field(default_factory=dict)  # Of each step: its elements at the time, or its exception.
    ours: dict = field(default_factory=lambda: dict(names(rushlight)))
    theirs: dict = field(default_factory=lambda: dict(names(torch)))

    def operands(self, step):
        return [each for name in step.mentioned if name != step.name for each in self.variables.get(name, ())]

    def run(self, step):
        """Check one step, and return its tensors."""
        operands = self.operands(step)
        step.given = [each.elements for each in operands]
        if step.operator and excused(CRASHES, Case(step, operands), self.counts):
            return []
        theirs = step.run(self.theirs)
        if isinstance(theirs, Exception) and excused(REFUSALS, Case(step, operands, summary(theirs)), self.counts):
            if step.is_derivative and SPOILED in str(theirs):
                self._check_spoiled(step, operands)
            return self._after_refusal(step, operands)
        self.steps.append(step)
        ours = step.run(self.ours)
        if isinstance(theirs, Exception) or isinstance(ours, Exception):
            if kind_of(theirs) not in [kind.__name__ for kind in type(ours).__mro__]:
                shown = [summary(each) for each in (ours, theirs)]
                self._differ(step, "error", " for ".join(shown), operands)
            self.outcomes[step] = ours
            self.counts["steps that raise"] += 1
            return self._after_refusal(step, operands)
        if len(ours) != len(theirs):
            self._differ(step, "count", f"{len(ours)} results for {len(theirs)}", operands)
        is_single = not isinstance(self.theirs[step.name], tuple | list)
        made = []
        for at, (mine, oracle) in enumerate(zip(ours, theirs, strict=True)):
            if isinstance(oracle, torch.Tensor):
                source = step.name if is_single else f"{step.name}[{at}]"
                made.append(Variable(source, mine, oracle, read(mine if step.operator else oracle)))
                if step.operator:
                    self._compare(step, at, made[-1], operands)
            elif mine != oracle:
                self._differ(step, "values", f"{mine} for {oracle}", operands)
        self.outcomes[step] = [each.elements for each in made]
        self.variables[step.name] = made
        if step.writes:
            self._follow_write(step, made[0].memory)
        return made

    def _check_spoiled(self, step, operands):
        """Where a write has spoiled PyTorch's derivative, ours must be refused too, or be right."""
        self.steps.append(step)
        ours = step.run(self.ours)
        if isinstance(ours, Exception):
            if not re.search(f"{SPOILED}|has no derivative", str(ours)):
                self._differ(step, "error", f"{summary(ours)} for {SPOILED}", operands)
        elif theirs := self._replayed(is_widened=False):
            for at, (mine, oracle) in enumerate(zip(ours, theirs, strict=True)):
                self._compare_elements(step, at, Variable(step.name, mine, oracle, read(mine)), read(oracle), operands)
            self.counts["derivatives that outlast a write"] += 1
        self.steps.pop()

    def _unless_known(self, step, aspect, detail, operands):
        if not excused(ASPECTS.get(aspect, ()), Case(step, operands, detail), self.counts):
            given = [(each.dtype, each.shape, each.theirs.stride()) for each in operands]
            raise Difference(step, aspect, f"{detail}; given {given}")

    def _differ(self, step, aspect, detail, operands):
        self._unless_known(step, aspect, detail, operands)
        raise Diverged

    def _after_refusal(self, step, operands):
        for each in operands if step.writes else ():
            self._require(step, "refused write", read(each.ours), each.elements)
            if read(each.theirs).tobytes() != each.elements.tobytes() or each.theirs.requires_grad:
                raise Diverged  # PyTorch may have changed the elements or the history before it raised.
        return []

    def _compare(self, step, at, result, operands):
        ours, theirs = result.ours, result.theirs
        if form(ours) != form(theirs):
            self._differ(step, "form", f"{form(ours)} for {form(theirs)}", operands)
        got, want = result.elements, read(theirs)
        if got.tobytes() != want.tobytes():
            self._compare_elements(step, at, result, want, operands)
            if not (step.is_derivative and theirs._is_zerotensor()):
                overwrite(torch, theirs, got)
        if step.is_derivative:
            return
        if ours.requires_grad != theirs.requires_grad:
            self._differ(step, "requires_grad", f"{ours.requires_grad} for {theirs.requires_grad}", operands)
        address = ours.untyped_storage().data_ptr()
        for each in operands:
            if (each.ours is ours) != (each.theirs is theirs):
                self._differ(step, "identity", f"{each.ours is ours} for {each.theirs is theirs}", operands)
            is_shared = each.ours.untyped_storage().data_ptr() == address
            if got.size and is_shared != (each.memory == result.memory):
                self._differ(step, "aliasing", f"{is_shared} for {not is_shared}", operands)
        result.has_other_layout = ours.stride() != theirs.stride() and layout(ours) != layout(theirs)
        if result.has_other_layout and step.has_layout:
            contiguous = "ours" if ours.is_contiguous() else "theirs" if theirs.is_contiguous() else "neither"
            detail = f"{ours.stride()} for {theirs.stride()}, {contiguous} contiguous"
            self._unless_known(step, "layout", detail, operands)

    def _compare_elements(self, step, at, result, want, operands):
        got = result.elements
        if result.dtype in EPSILON:
            allowed = self.allowance(step, result.dtype, want, operands)
            wrong = distance(got, want) > allowed
            if step.accuracy in (Accuracy.EXACT, Accuracy.ROUNDED) and want.dtype.kind == "f":
                wrong |= (want == 0) & (got == 0) & (np.signbit(got) != np.signbit(want))
        else:
            wrong = got != want
        if wrong.any():
            wrong = wrong & ~excused(ELEMENTS, Case(step, operands, got=got, want=want), self.counts)
        if wrong.any() and result.dtype in EPSILON and step.accuracy is not Accuracy.EXACT:
            # Where PyTorch has lost digits, we may be as far from its result in float64 as it is.
            wide = self._replayed(is_widened=True)
            if wide and wide[at].shape == want.shape:
                exact = read(wide[at]).astype(want.dtype)
                theirs = distance(want, exact)
                lost = theirs if step.accuracy is Accuracy.ROUNDED else largest(theirs)
                allowed = self.allowance(step, result.dtype, exact, operands) + 2 * lost
                wrong &= (distance(got, exact) > np.where(np.isfinite(allowed), allowed, 0)) | (got == want)
                self.counts["judged in float64"] += 1
        if wrong.any():
            self._differ(step, "values", describe(wrong, got, want, operands), operands)

    def allowance(self, step, dtype, want, operands):
        scale = 0 if step.accuracy is Accuracy.ROUNDED else max((each.scale for each in operands), default=0)
        return allowance(want, step.accuracy, max(EPSILON[dtype], step.epsilon), scale)

    def _replayed(self, is_widened):
        """PyTorch's results for the last step, from the elements that we had, if it saves copies. None if it raises."""
        scope = dict(names(torch, is_widened))
        torch.set_default_dtype(torch.float64 if is_widened else torch.float32)
        try:
            with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach().clone(), lambda copy: copy):
                for step in self.steps[:-1]:
                    self._replay(step, scope)
                results = self.steps[-1].run(scope)
        finally:
            torch.set_default_dtype(torch.float32)
        return None if isinstance(results, Exception) else results

    def _replay(self, step, scope):
        if isinstance(self.outcomes[step], Exception) or isinstance(results := step.run(scope), Exception):
            return
        for tensor, elements in zip(results, self.outcomes[step], strict=False):
            if not tensor._is_zerotensor() and read(tensor).tobytes() != elements.tobytes():
                overwrite(torch, tensor, elements)

    def _follow_write(self, step, memory):
        """Every view of the memory must have changed alike."""
        for each in self.tensors():
            if each.memory == memory:
                each.reread()
                self._require(step, "view", each.elements, read(each.theirs))
                if each.ours.requires_grad != each.theirs.requires_grad:
                    self._differ(step, "requires_grad of a view", str(each), self.operands(step))

    def _require(self, step, aspect, got, want):
        if got.tobytes() != want.tobytes():
            wrong = (got != want) & ((got == got) | (want == want))
            if wrong.any():
                raise Difference(step, aspect, describe(wrong, got, want))

    def tensors(self):
        return [each for held in self.variables.values() for each in held]

    def check_untouched(self):
        for each in self.tensors():
            self._require(self.steps[-1], "stray write", read(each.ours), each.elements)

    def check_compiled(self, dropped, fewest_deferred):
        """Run the steps again under `compile`, and forget the `dropped` variables after their last use."""
        scope = dict(names(rushlight))
        last_uses = {name: step for step in self.steps for name in step.mentioned if name in dropped}

        def run(steps):
            for step in steps:
                self._run_again(step, scope)
                for name in step.mentioned:
                    if last_uses.get(name) is step:
                        scope.pop(name, None)

        before = _core.swap_fewest_deferred(fewest_deferred)
        try:
            # A last derivative is taken outside, as a training loop would.
            inside = len(self.steps) - self.steps[-1].is_derivative
            rushlight.compile(run)(self.steps[:inside])
            run(self.steps[inside:])
        finally:
            _core.swap_fewest_deferred(before)
        for step in self.steps:
            for each in self.variables.get(step.name, ()) if step.name in scope and not step.is_derivative else ():
                self._require(step, "compiled values", read(eval(each.source, scope)), each.elements)

    def _run_again(self, step, scope):
        results, eager = step.run(scope), self.outcomes[step]
        if kind_of(results) != kind_of(eager):
            raise Difference(step, "compiled error", f"{results!r} for {kind_of(eager)}")
        if isinstance(results, Exception):
            return
        for tensor, variable, want in zip(results, self.variables[step.name], eager, strict=False):
            facts = [(form(each), layout(each)) for each in (tensor, variable.ours)]
            if facts[0] != facts[1] and not step.is_derivative:
                raise Difference(step, "compiled form", f"{facts[0]} for {facts[1]}")
            self.counts["results deferred"] += _core.is_deferred(tensor)
            # Only sums may differ. Looking at any other result would keep it from being fused.
            if (
                step.accuracy in (Accuracy.SUMMED, Accuracy.DERIVED)
                and variable.dtype in EPSILON
                and step.topic != "elementwise"
            ):
                got = read(tensor.detach().clone())
                if got.tobytes() != want.tobytes():
                    wrong = distance(got, want) > self.allowance(step, variable.dtype, want, self.operands(step))
                    if wrong.any():
                        raise Difference(step, "compiled values", describe(wrong, got, want))
                    overwrite(rushlight, tensor, want)
