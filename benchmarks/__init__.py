"""Times the same work under PyTorch and Rushlight. Run it with `./dev bench [GROUP...] [--only TEXT]`."""
