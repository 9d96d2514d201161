"""Parses a notebook's cell, with the Python that stands behind IPython's magics."""

from __future__ import annotations

import ast
import re

# The magics that run the rest of their line, each with the letters of its options that take a value.
RUNS_ITS_LINE = {"time": "", "timeit": "nrpv", "prun": "lsTD", "debug": "b", "memit": "rti", "mprun": "fT"}
RUNS_ITS_LINE |= {"lprun": "fmDTu", "snakeviz": "f", "pyinstrument": "p", "px": "t"}
# A cell that begins with a magic which is in neither list is read if it happens to be Python.
PYTHON_CELL = re.compile(rf"({'|'.join(RUNS_ITS_LINE)}|capture|(script +)?python[\d.]*|(write)?file .*\.py)(\s|$)")
OTHER_CELL = re.compile(r"(bash|sh|sx|script|html|markdown|latex|svg|js|javascript|perl|ruby|sql|R|(write)?file)\b")
CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(.*)")
MAGIC_LINE = re.compile(
    r"""(?P<indent>[ \t]*)(?:
        (?P<target>[\w(\[*][\w.,()\[\]*'": ]*=[ ]*)? (?:!(?!=).* | %%?(?P<magic>[A-Za-z].*))  # `!ls`, `x = %magic`
        | \?.* | %*[\w.*]+\?+[ ]*                                                            # `?name`, `name?`
        | (?P<bare>(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|run|time|timeit|prun)[ ]+[^=(\[ ].*)
    )""",
    re.VERBOSE,
)


def code_behind(magic: str) -> str:
    """The Python in a magic's line, which is given without its percent signs."""
    name, code = (*magic.split(None, 1), "", "")[:2]
    if name not in RUNS_ITS_LINE:
        return ""
    with_value = rf"""-[A-Za-z]*?[{RUNS_ITS_LINE[name]}] *("[^"]*"|'[^']*'|\S+)|""" * bool(RUNS_ITS_LINE[name])
    options = rf"(({with_value}--breakpoint +\S+|--[\w=-]*|-[A-Za-z]+)(\s+|$))*"
    return re.sub(f"^{options}", "", code)


def _replace_magic(lines: list[str], at: int, found: re.Match[str]) -> None:
    magic, end = found["magic"] or found["bare"] or "", at
    while lines[end].endswith("\\") and end + 1 < len(lines):
        lines[end], end = "", end + 1
        magic = magic.removesuffix("\\") + " " + lines[end] if magic else ""
    code = code_behind(magic) or "pass"
    binds = found["target"] and not re.match(r"(for|while|with|if)\b|[%!#]", code)
    lines[end] = ""
    lines[at] = found["indent"] + (f"{found['target']}...; {code}" if binds else code)


def _parse_lines(lines: list[str]) -> ast.Module:
    """Only a line that stops the parser is taken for a magic, so strings and remainders stay as they are."""
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            # A shell command's open bracket is noticed only further down.
            for at in reversed(range(min(error.lineno or 0, len(lines)))):
                if found := MAGIC_LINE.fullmatch(lines[at]):
                    _replace_magic(lines, at, found)
                    break
            else:
                raise


def parse_cell(cell: str) -> ast.Module:
    """Its statements, each on the line that it has in the cell."""
    is_python, first = True, re.search(r"(?m)^([ \t]*)\S", cell := re.sub(r"\r\n?", "\n", cell))
    cell = re.sub(rf"(?m)^{first[1]}", "", cell) if first else cell
    while found := CELL_MAGIC.match(cell):
        is_python = bool(PYTHON_CELL.match(found[1]))
        if not is_python and OTHER_CELL.match(found[1]):
            return ast.Module([], [])
        cell = "\n" * found[0].count("\n") + code_behind(found[1]) + cell[found.end() :]
    try:
        return _parse_lines(cell.split("\n"))
    except SyntaxError:
        if is_python:
            raise
        return ast.Module([], [])


class ExportedMagics(ast.NodeTransformer):
    """A notebook that was saved as a script has calls of `get_ipython()` in place of its magics."""

    def visit_Expr(self, node: ast.Expr | ast.Assign) -> ast.AST | list[ast.stmt]:
        match node.value:
            case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant(str(name)), ast.Constant(str(line))]):
                cell = f"%{name} {line}"
            case ast.Call(
                ast.Attribute(_, "run_cell_magic"),
                [ast.Constant(str(name)), ast.Constant(str(line)), ast.Constant(str(body))],
            ):
                cell = f"%%{name} {line}\n{body}"
            case _:
                return node
        statements = parse_cell(cell).body
        for each in (each for statement in statements for each in ast.walk(statement)):
            ast.copy_location(each, node)
        return [*statements, node]

    visit_Assign = visit_Expr
