"""Writes the list of ATen's schemas and tags, as the installed PyTorch gives them. Run it when the oracle changes."""

from pathlib import Path

import torch

TARGET = Path(__file__).parents[1] / "src/rushlight/_aten/schemas.txt"
HEADER = "# The interface of PyTorch 2.13's operators, from tools/generate_schemas.py: a schema, a bar, and tags."
# PyTorch's dispatcher does not know these, but subclasses have handlers for them.
QUERIES = {"aten::size", "aten::stride", "aten::sym_size", "aten::sym_stride"}


def is_composite(name: str) -> bool:
    """Whether modes see its parts. They do not where it also has a kernel of its own."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return name in QUERIES or (has_kernel(name, "CompositeImplicitAutograd") and not has_kernel(name, "CPU"))


def lines() -> list[str]:
    registered = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")} | QUERIES
    found = []
    for name in sorted({each.removeprefix("aten::").partition(".")[0] for each in registered}):
        packet = getattr(torch.ops.aten, name)
        for overload in (getattr(packet, each) for each in packet.overloads()):
            # The few without this tag are TorchScript's own. The rest get it back as they are read.
            if overload.name() in registered and torch.Tag.pt2_compliant_tag in overload.tags:
                tags = [each.name for each in overload.tags if each.name != "pt2_compliant_tag"]
                marks = ["composite"] * is_composite(overload.name())
                found.append(" ".join([str(overload._schema).removeprefix("aten::"), "|", *tags, *marks]))
    return found


if __name__ == "__main__":
    TARGET.write_text("\n".join([HEADER, *lines(), ""]), encoding="ascii")
