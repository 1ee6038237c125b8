"""What the oracle's tests share.

Their runs are seeded. For a longer hunt, set ORACLE_SCALE to a factor on the number of examples.
"""

import contextlib
import os

from hypothesis import HealthCheck, reject, settings
from hypothesis import strategies as st

import maskwright as mw
from support import walks

randoms = st.randoms(use_true_random=False)
seeds = st.integers(0, 2**32)
# Nothing is kept, little is, or all is.
cache_budgets = st.fixed_dictionaries(
    {name: st.sampled_from([1 << 26, 0, 4000]) for name in ("vocabulary_cache", "grammar_cache")}
)


def examples(count):
    scale = float(os.environ.get("ORACLE_SCALE", "1"))
    return settings(
        max_examples=int(count * scale),
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
    )


@contextlib.contextmanager
def limits(changes):
    """Change the limits for a while. An example that passes one is set aside."""
    previous = mw.set_limits(**changes)
    try:
        yield
    except mw.LimitError:
        reject()
    finally:
        mw.set_limits(**previous)


def allowed_by(matcher, vocabulary):
    return set(walks.allowed(matcher, vocabulary).tolist())
