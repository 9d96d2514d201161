"""The path of a call: definitions, modes, overrides, and the level below autograd."""
