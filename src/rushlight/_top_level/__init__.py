"""The functions of the package that are built on its submodules, such as `linalg`, `fft` and `nn`."""
