"""How the calls whose usual capture needs shapes and dtypes are written when those are not known."""

from .attention import RULES as _ATTENTION
from .memory import RULES as _MEMORY
from .resizing import RULES as _RESIZING
from .subscripts import RULES as _SUBSCRIPTS

# By operator. A rule gets the arguments by name.
RULES = _ATTENTION | _MEMORY | _RESIZING | _SUBSCRIPTS
