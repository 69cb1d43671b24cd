"""A routine in a bare Playwright loop. It runs in the lane's Playwright environment, and imports nothing of ours.

The argument is JSON: `launch` options, or the `ws` of a running engine. Each input line is a routine's path and a
site, and is answered with the milliseconds of the routine and of the whole iteration.
"""

import functools
import importlib
import json
import runpy
import sys
import time

if __name__ == "__main__":
    how, load = json.loads(sys.argv[1]), functools.cache(runpy.run_path)
    with importlib.import_module("playwright.sync_api").sync_playwright() as playwright:
        chromium = playwright.chromium
        browser = chromium.connect_over_cdp(how["ws"]) if "ws" in how else chromium.launch(**how["launch"])
        for path, site in map(json.loads, sys.stdin):
            run, opened = load(path)["run"], time.perf_counter()
            context = browser.new_context()
            page = context.new_page()
            start = time.perf_counter()
            run(page, site)
            end = time.perf_counter()
            context.close()
            print(json.dumps([(end - start) * 1000, (time.perf_counter() - opened) * 1000]), flush=True)
