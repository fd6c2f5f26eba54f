"""Needs a package that is absent.

>>> 1 + 1
2
"""

import a_package_that_is_absent  # noqa: F401
