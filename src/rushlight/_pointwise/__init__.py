"""Every element-wise operator, as a formula with its derivatives. Nothing native is imported: the build runs these."""

from .._loading import import_submodules

import_submodules(__name__, __path__)
