"""Writes the list of ATen's schemas and tags, by asking the installed PyTorch for them. Run it when the oracle changes."""

from pathlib import Path

import torch

TARGET = Path(__file__).parents[1] / "src/rushlight/_aten/schemas.txt"
HEADER = "# The interface of PyTorch 2.13's operators, from tools/generate_schemas.py: a schema, a bar, and tags."


def lines() -> list[str]:
    registered = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")}
    found = []
    for name in sorted({each.removeprefix("aten::").partition(".")[0] for each in registered}):
        packet = getattr(torch.ops.aten, name)
        for overload in (getattr(packet, each) for each in packet.overloads()):
            if overload.name() in registered:
                tags = [each.name for each in overload.tags if each.name not in ("generated", "pt2_compliant_tag")]
                is_composite = overload.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
                found.append(
                    " ".join([str(overload._schema).removeprefix("aten::"), "|", *tags, *["composite"] * is_composite])
                )
    return found


if __name__ == "__main__":
    TARGET.write_text("\n".join([HEADER, *lines(), ""]), encoding="ascii")
