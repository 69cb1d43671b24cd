"""Read two pages of quotes that exist only once jQuery and document.write have built them."""

from playwright.sync_api import Page

REQUIRES_JS = True
FIXTURE = "parity/js-quotes"
LIVE_SITE = "https://quotes.toscrape.com"


def run(page: Page, site: str) -> dict[str, object]:
    page.goto(f"{site}/js/")
    first_page = read(page)
    page.locator("li.next a").click()
    page.wait_for_url("**/page/2/")
    return {"title": page.title(), "first_page": first_page, "second_page": read(page)}


def read(page: Page) -> dict[str, object]:
    page.locator(".quote").first.wait_for(state="attached")
    return {
        "quotes": page.locator(".quote .text").all_text_contents(),
        "authors": page.locator(".quote .author").all_text_contents(),
        "tags": page.locator(".quote .tag").all_text_contents(),
    }
