"""Every element-wise operator, as a formula with its derivatives. Nothing native is imported: the build runs these."""
