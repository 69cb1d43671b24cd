"""Much of what the turbo-surf adapter offers, for the oracle to check."""

import json
import re

from playwright.sync_api import Error, Page

FIXTURE = "shop"


def run(page: Page, site):
    response = page.goto(site + "/")
    rows = page.locator("tr")
    seen = {
        "response": [response.status, response.ok, page.title()],
        "cookie before": page.get_by_test_id("cookie").text_content(),
        "cells": [row.locator("td").all_text_contents() for row in rows.all()],
        "inside": [page.locator(name).locator("b").count() for name in ("head", "body", "table", "#odd", "td")],
        "filtered": rows.filter(has_text=re.compile("Pear")).last.locator("b").inner_html(),
        "handles": [each.query_selector("td").inner_text() for each in page.query_selector_all("tr")],
        "absent": [page.query_selector("#none"), page.get_attribute("h1", "id"), rows.nth(9).count()],
        "found": [page.get_by_text("apple").count(), page.inner_text("text=Pear"), page.text_content("//h1")],
        "roles": page.get_by_role("link").all_inner_texts(),
    }
    try:
        rows.text_content()
    except Error as error:
        seen["strict"] = "strict mode violation" in error.message
    page.get_by_role("link", name="Jump").click()
    seen["hash"] = page.url
    page.get_by_placeholder("Search").fill("a b&é")
    page.get_by_placeholder("Search").press("Enter")
    page.wait_for_url("**/?q=*")
    seen["searched"] = [page.url, page.get_by_test_id("cookie").text_content()]
    page.go_back()
    seen["back"] = page.url
    page.goto(site + "/")
    page.get_by_label("Note").fill("one\ntwo")
    seen["chosen"] = page.select_option("select", label=["Red", "Blue"])
    page.get_by_text("Wrap it").click()
    page.uncheck("[name=news]")
    seen["state"] = [page.is_checked("[name=gift]"), page.input_value("textarea")]
    page.get_by_role("button", name="Buy").click()
    page.wait_for_url(re.compile("echo"))
    echo = json.loads(page.text_content("pre" if page.locator("pre").count() else "body"))
    return seen | {"sent": [echo["form"], echo["cookies"]]}
