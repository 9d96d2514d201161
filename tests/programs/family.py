"""How the table of operators is written."""

from dataclasses import dataclass, field, replace

from tests.programs.prelude import DTYPES, MOST_ELEMENTS
from tests.programs.values import Accuracy

# The rows of each topic.
TOPICS = {}


@dataclass(frozen=True)
class Row:
    family: "Family"
    name: str | None  # Of a function, whose arguments `template` is. Without one, `template` is a whole expression.
    template: str
    writes: bool = False


@dataclass(frozen=True)
class Family:
    """Operators that take the same kind of tensor, and are judged alike."""

    topic: str
    accuracy: Accuracy
    dtypes: tuple = DTYPES
    ranks: range = field(default=range(7))
    kind: str | None = None  # If given, operands are new, and have this kind of elements.
    most: int = MOST_ELEMENTS
    is_finite: bool = False  # Whether to keep NaN and infinities out.
    is_final: bool = False  # Whether to keep the result from later steps.
    has_layout: bool = True  # Whether strides are compared.

    def on(self, **changes):
        return replace(self, **changes)

    def rank(self, low, high=6):
        return replace(self, ranks=range(low, high + 1))

    def takes(self, variable):
        """Where terms are added, whether huge ones overflow depends on their order."""
        if self.accuracy in (Accuracy.EXACT, Accuracy.ROUNDED):
            return variable.is_finite or not self.is_finite
        return variable.is_moderate and (variable.is_finite or not self.is_finite)

    def _add(self, rows):
        TOPICS.setdefault(self.topic, []).extend(rows)

    def calls(self, names, *arguments):
        """Each name with each list of arguments: as a function, a method, in place, and with `out=`."""
        self._add(Row(self, name, each) for name in names.split() for each in arguments or ["{x}"])

    def expressions(self, *templates):
        self._add(Row(self, None, each) for each in templates)

    def writes(self, *templates):
        """Statements that write to `x`."""
        self._add(Row(self, None, each, writes=True) for each in templates)
