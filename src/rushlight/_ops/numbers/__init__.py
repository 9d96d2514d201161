"""Element-wise operators that are not one formula, and those on the kinds of number: floats, complex and quantized."""
