"""`ops.aten`: our operators under the names and schemas by which modes, subclasses and graphs know them."""
