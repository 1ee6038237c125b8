"""What importing the package costs and exposes."""

import subprocess
import sys

import maskwright as mw

LIST_IMPORTS = """
import sys, numpy
before = set(sys.modules)
import maskwright
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def test_importing_needs_only_numpy_and_the_standard_library():
    listed = subprocess.run([sys.executable, "-c", LIST_IMPORTS], check=True, capture_output=True, text=True)
    assert set(listed.stdout.split()) - sys.stdlib_module_names - {"numpy"} == {"maskwright"}


def test_every_public_name_is_documented():
    names = set(mw.__all__) - {"__version__"}
    assert [name for name in names if not getattr(mw, name).__doc__] == []
