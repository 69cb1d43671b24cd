def run(page, site):
    return {"agent": page.evaluate("navigator.userAgent"), "sum": page.evaluate("([a, b]) => a + b", [1, 2])}
