"""Follow links through four articles, go back, and scroll to the foot of the page."""

from playwright.sync_api import Page

FIXTURE = "parity/wikipedia"
LIVE_SITE = "https://en.wikipedia.org"
TRAIL = ("Web_page", "HTML", "Markup_language")


def run(page: Page, site: str) -> dict[str, object]:
    page.goto(f"{site}/wiki/Web_browser")
    articles = [read(page)]
    for name in TRAIL:
        page.locator(f'#mw-content-text p a[href$="/wiki/{name}"]').first.click()
        page.wait_for_url(f"**/wiki/{name}")
        articles.append(read(page))

    page.go_back()
    after_back = read(page)

    footer = page.locator("#footer-info-lastmod")
    footer.scroll_into_view_if_needed()
    return {"articles": articles, "after_back": after_back, "footer": footer.text_content()}


def read(page: Page) -> dict[str, object]:
    return {
        "url": page.url,
        "title": page.title(),
        "heading": page.locator("#firstHeading").text_content(),
        "sections": page.locator("#mw-content-text h2").all_text_contents(),
        "links": page.locator("#mw-content-text p a[href]").count(),
    }
