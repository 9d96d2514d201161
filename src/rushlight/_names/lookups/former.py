"""The private modules that stored pickles name, and where what they held is now. Nothing else needs these names."""

FORMER_MODULES = {
    "_compile": "_graph.compile",
    "_compile.module": "_graph.compile.module",
    "_dtypes": "_base.dtypes",
    "_launcher.finder": "_names.launcher.finder",  # A `torch` that `--install-as-torch` wrote imports it.
    "_lookups.hints": "_names.lookups.hints",
    "_lookups.placements": "_names.lookups.placements",
    "_operator": "_dispatch.definitions",
    "_ops.data": "_ops.memory.data",
    "_ops.quantized": "_kinds.quantized",
    "_ops.views": "_ops.shape.views",
    "_random": "_base.generators",
    "_switches": "_base.switches",
    "_threads": "_base.threads",
    "nn.functional._linear_cross_entropy": "_ops.functional.linear_cross_entropy",
}
