"""`python -m maskwright`."""

import sys

from ._cli import main

sys.exit(main())
