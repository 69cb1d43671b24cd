"""Gives another answer in Lightpanda's second iteration alone, and a clock reading that never repeats."""

import itertools
import time

REQUIRES_JS = True
calls = itertools.count()


def run(page, site):
    return {"worn": next(calls) == 2 and "Lightpanda" in page.evaluate("navigator.userAgent"), "now": time.time_ns()}
