"""The operators, one file to a family. Importing a file defines its operators; `_publish` then makes them public."""

from .._loading import import_submodules
from . import pointwise  # First, since the others refer to the element-wise operators as they load.

import_submodules(__name__, __path__)
