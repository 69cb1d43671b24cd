REQUIRES_JS = True
FIXTURE = "shop"


def run(page, site):
    page.goto(site + "/scripted.html")
    page.fill("input", "typed")
    page.evaluate("document.querySelector('p').append('!')")
    return {
        "text": page.text_content("p"),
        "state": page.evaluate("() => [document.querySelector('input').value, location.pathname, undefined]"),
        "visits": page.evaluate("window.visits = (window.visits ?? 0) + 1"),
    }
