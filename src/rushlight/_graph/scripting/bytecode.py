"""What only its bytecode tells of the code that uses a stand-in."""

from __future__ import annotations

import dis
from functools import cache
from itertools import pairwise
from types import CodeType


@cache
def unpacked_count(code: CodeType, offset: int) -> int | None:
    """How many values the instruction wants, if it is that of `a, b = sizes`."""
    running = (each for each in dis.get_instructions(code) if each.offset == offset)
    return next((each.argval for each in running if each.opname == "UNPACK_SEQUENCE"), None)


@cache
def is_bound_to_raise(code: CodeType, offset: int) -> bool:
    """Whether nothing comes between the instruction and a `raise`, as for one that builds its message."""
    coming = (each.opname for each in dis.get_instructions(code) if each.offset >= offset)
    turns = (name for name in coming if name.startswith(("RAISE", "RETURN", "YIELD", "FOR_")) or "JUMP" in name)
    return next(turns, None) == "RAISE_VARARGS"


@cache
def compares_identities(code: CodeType) -> bool:
    """Whether it uses `is` for more than None."""
    pairs = pairwise(dis.get_instructions(code))
    return any(each.opname == "IS_OP" and (last.opname, last.argval) != ("LOAD_CONST", None) for last, each in pairs)
