import torch

# The oracle's idle threads spin, which slows everything beside them.
torch.set_num_threads(1)
