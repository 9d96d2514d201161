"""The operators of layers that the top of the package has too."""
