"""Import SciPy without ``scipy.stats``, which would double the time of importing this package.

Pyomo watches for the import of SciPy, and then loads ``scipy.stats`` too. If it misses that import, it
does so when it first needs SciPy itself. It must see NumPy's, to register the numeric types.
"""

import sys
from importlib import import_module

from pyomo.common.dependencies import DeferredImportCallbackFinder

import_module("numpy")
_finders = sys.meta_path[:]
sys.meta_path[:] = [finder for finder in _finders if not isinstance(finder, DeferredImportCallbackFinder)]
try:
    import_module("scipy")
finally:
    sys.meta_path[:] = _finders
