"""The operators of `fft`."""
