"""A pattern whose first mask passes a limit on work that starting a matcher does not."""

import contextlib

import maskwright as mw

PATTERN = "[a-w ]*[aeiou][a-w ]{12}"


@contextlib.contextmanager
def too_little_work(vocabulary, **options):
    """Grammars that are made inside get just enough `step_work` to start a matcher of `PATTERN`."""
    limits = mw.set_limits()
    try:
        for power in range(30):
            mw.set_limits(step_work=2**power)
            with contextlib.suppress(mw.LimitError):
                mw.Matcher(mw.Grammar.regex(PATTERN), vocabulary, **options)
                break
        yield
    finally:
        mw.set_limits(**limits)
