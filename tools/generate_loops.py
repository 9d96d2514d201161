"""Write the C++ element-wise loops into the folder that is the argument. The build runs this before compiling."""

import importlib
import sys
from pathlib import Path
from types import ModuleType


def main() -> None:
    # The package's own `__init__` needs the extension module, which does not exist yet.
    package = sys.modules["rushlight"] = ModuleType("rushlight")
    package.__path__ = [str(Path(__file__).parents[1] / "src" / "rushlight")]
    for file in sorted(Path(package.__path__[0], "_ops", "pointwise").glob("[!_]*.py")):
        importlib.import_module(f"rushlight._ops.pointwise.{file.stem}")
    cpp = importlib.import_module("rushlight._formula.cpp")
    for name in "primitive_loops", "formula_loops":
        path, source = Path(sys.argv[1], f"{name}.cpp"), cpp.emit_file(name, getattr(cpp, name)())
        if not path.exists() or path.read_text() != source:
            path.write_text(source)


if __name__ == "__main__":
    main()
