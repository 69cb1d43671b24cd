import contextlib


def run(page, site):
    with contextlib.suppress(Exception):
        page.set_extra_http_headers({"x-mine": "1"})
    return {"url": page.url}
