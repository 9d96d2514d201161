"""Sparse products and their gradients, coalescing, conversions, and the training steps that use them."""

from .group import Group

SETUP = """
import functools, warnings
warnings.simplefilter("ignore")
nn, F, bf16, f64 = torch.nn, torch.nn.functional, torch.bfloat16, torch.float64

# Nodes, links, and the power that gathers the links' ends on a few hubs.
GRAPHS = {
    "tiny": (100, 500, 1), "small": (2708, 13_000, 2), "even": (40_000, 400_000, 1), "skewed": (40_000, 400_000, 4),
    "large": (400_000, 3_000_000, 2), "pruned": (1500, 200_000, 1),
}

def links(name):
    if name == "grid":  # The five-point stencil.
        nodes = torch.arange(400 * 400).repeat(5, 1)
        neighbours = (nodes + torch.tensor([[-400], [-1], [0], [1], [400]])) % 400**2
        return 400**2, torch.stack([nodes, neighbours]).flatten(1)
    nodes, count, power = GRAPHS[name]
    generator = torch.Generator().manual_seed(count)
    ends = (torch.rand(2, count, dtype=f64, generator=generator) ** power * nodes).long()
    return nodes, torch.randperm(nodes, generator=generator)[ends]

@functools.cache
def loose(name, *dense):
    nodes, ends = links(name)
    return torch.sparse_coo_tensor(ends, m(ends.size(1), *dense) / 8, (nodes, nodes, *dense))

coo = functools.cache(lambda name, dtype=torch.float32: loose(name).coalesce().to(dtype))
csr = functools.cache(lambda name, dtype=torch.float32: coo(name, dtype).to_sparse_csr())
csc = functools.cache(lambda name: coo(name).to_sparse_csc())
full = functools.cache(lambda name: coo(name).to_dense())
x = functools.cache(lambda name, *width, dtype=torch.float32: m(loose(name).size(0), *width, dtype=dtype))

@functools.cache
def bsr(side):
    kept = (m(1536 // side, 1536 // side) > 1.3).repeat_interleave(side, 0).repeat_interleave(side, 1)
    return (m(1536, 1536) * kept).to_sparse_bsr((side, side))

def backward(function, *inputs, learns=slice(None)):
    inputs = [each.detach() for each in inputs]
    learnt = [each.requires_grad_() for each in inputs[learns]]
    result = function(*inputs)
    return torch.autograd.grad(result, learnt, result.detach())

@functools.cache
def embedding_trainer(rows, width, count, optimizer):
    table = nn.Embedding.from_pretrained(m(rows, width).clone(), freeze=False, sparse=True)
    words = (torch.rand(count, generator=torch.Generator().manual_seed(0)) ** 3 * rows).long()
    return table, words, getattr(torch.optim, optimizer)(table.parameters(), lr=1e-4)

def embedding_step(*settings):
    table, words, optimizer = embedding_trainer(*settings)
    optimizer.zero_grad()
    (loss := table(words).square().mean()).backward()
    optimizer.step()
    return loss

@functools.cache
def graph_trainer(layout, name):
    layers = nn.ModuleList([nn.Linear(64, 64), nn.Linear(64, 10)])
    return layers, torch.randint(10, (len(x(name, 64)),)), torch.optim.Adam(layers.parameters(), 1e-4)

def graph_step(layout, name):
    (first, second), labels, optimizer = graph_trainer(layout, name)
    optimizer.zero_grad()
    loss = F.cross_entropy(layout(name) @ second((layout(name) @ first(x(name, 64))).relu()), labels)
    loss.backward()
    optimizer.step()
    return loss
"""

PRODUCTS = [
    *("csr('tiny') @ x('tiny', 16)", "csr('small') @ x('small', 7)", "csr('small') @ x('small', 64)"),
    *("csr('even') @ x('even', 16)", "csr('even') @ x('even', 100)", "csr('skewed') @ x('skewed', 64)"),
    *(
        "csr('large') @ x('large', 32)",
        "csr('pruned') @ x('pruned', 256)",
        "csr('even', f64) @ x('even', 32, dtype=f64)",
    ),
    *("csr('small') @ x('small')", "csr('skewed') @ x('skewed')", "csr('grid', f64) @ x('grid', dtype=f64)"),
    *("coo('tiny') @ x('tiny', 16)", "coo('small') @ x('small', 64)", "coo('skewed') @ x('skewed', 128)"),
    *("coo('even') @ x('even')", "loose('even') @ x('even', 32)", "coo('even', bf16) @ x('even', 64, dtype=bf16)"),
    *("csc('even') @ x('even', 64)", "m(64, 1500) @ csc('pruned')", "m(64, 1500) @ csr('pruned')"),
    *("bsr(4) @ m(1536, 64)", "bsr(32) @ m(1536, 256)"),
    *("csr('small') @ csr('small')", "csr('grid') @ csr('grid')", "coo('small') @ coo('small')"),
    "torch.sparse.mm(csr('even'), x('even', 64), 'mean')",
    "torch.sparse.mm(csr('skewed'), x('skewed', 64), 'amax')",
    "torch.sparse.sampled_addmm(csr('small'), x('small', 16), x('small', 16).t())",
    "torch.sparse.sampled_addmm(csr('skewed'), x('skewed', 64), x('skewed', 64).t())",
]
# PyTorch makes a dense gradient on its way to a sparse one, so those matrices are small.
GRADIENTS = [
    "backward(torch.mm, csr('small'), x('small', 16), learns=slice(1, 2))",
    "backward(torch.mm, csr('skewed'), x('skewed', 64), learns=slice(1, 2))",
    "backward(torch.mm, coo('even'), x('even', 32), learns=slice(1, 2))",
    "backward(torch.sparse.mm, coo('small'), x('small', 64))",
    "backward(torch.sparse.mm, csr('pruned'), x('pruned', 64))",
    "backward(lambda a, b: torch.sparse.mm(a, b, 'sum'), csr('even'), x('even', 64))",
    "backward(lambda a, b: torch.sparse.mm(a, b, 'amax'), csr('even'), x('even', 32))",
]
# Each with SciPy's spelling.
CONVERSIONS = {
    **{
        f"loose({name!r}).coalesce()": f"loose({name!r}).tocsr().tocoo()"
        for name in ("tiny", "small", "skewed", "large")
    },
    "loose('small', 64).coalesce()": "",
    "coo('skewed').to_sparse_csr()": "coo('skewed').tocsr()",
    "csr('skewed').to_sparse_coo()": "csr('skewed').tocoo()",
    "csr('even').to_sparse_csc()": "csr('even').tocsc()",
    "full('pruned').to_sparse()": "scipy.sparse.coo_array(full('pruned'))",
    "full('small').to_sparse_csr()": "scipy.sparse.csr_array(full('small'))",
    "coo('pruned').to_dense()": "coo('pruned').toarray()",
    "csr('small').to_dense()": "csr('small').toarray()",
}
STEPS = [
    "embedding_step(10_000, 32, 256, 'SGD')",
    "embedding_step(500_000, 64, 8192, 'SGD')",
    "embedding_step(500_000, 64, 8192, 'Adagrad')",
    "embedding_step(500_000, 64, 8192, 'SparseAdam')",
    *("graph_step(coo, 'small')", "graph_step(csr, 'small')", "graph_step(csr, 'skewed')"),
]

GROUP = Group(2, SETUP, [*PRODUCTS, *GRADIENTS, *CONVERSIONS, *STEPS], worst=0.9, in_scipy=CONVERSIONS)
