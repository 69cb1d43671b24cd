"""Fill in a form with every common kind of field, submit it, and read what the server echoes."""

import json

from playwright.sync_api import Page

FIXTURE = "parity/form"
LIVE_SITE = "https://httpbin.org"


def run(page: Page, site: str) -> dict[str, object]:
    page.goto(f"{site}/forms/post")
    page.locator("[name=custname]").fill("Zoë & Co")
    page.locator("[name=custtel]").fill("+1 555 0100")
    page.locator("[name=custemail]").fill("orders@example.com")
    page.locator("[name=size][value=medium]").check()
    page.locator("[name=topping][value=cheese]").check()
    page.locator("[name=topping][value=mushroom]").check()
    page.locator("[name=comments]").fill("Ring twice.\n100% = sure?")
    entered = page.locator("[name=custname]").input_value()

    page.locator("form button").click()
    page.wait_for_url(lambda url: "/forms/" not in url)
    # A browser shows JSON in a <pre>, beside controls of its own. An engine that only parses leaves it bare.
    shown = page.locator("pre") if page.locator("pre").count() else page.locator("body")
    return {"entered": entered, "url": page.url, "echo": json.loads(shown.text_content() or "")["form"]}
