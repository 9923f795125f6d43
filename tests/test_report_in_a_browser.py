"""The page in Chromium: wide, narrow and printed, with no network."""

import os
import shutil
from pathlib import Path

import pytest
import statewise
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
BROWSER = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
A4_TEXT_WIDTH = 673
"""In CSS pixels, within the page's margins."""
NAME = "<img src=x.png onerror=document.title=1></svg></math><script>document.title=1</script>"
MORE = f"""
"{NAME}" -> "{"long" * 30}"; "{NAME}" -> stroke[t]
identify S[t] = <sex, "{NAME}", high_bp[t]> as bellman
check S[t] = <high_bp[t]>
"""

pytestmark = pytest.mark.skipif(not BROWSER, reason="no Chromium is on the PATH, or named by CHROMIUM")


def test_the_page_is_whole_wide_narrow_and_printed_and_asks_for_nothing(tmp_path):
    session = statewise.Session()
    session.run_file(Path(__file__).parent.parent / "examples" / "study.cg")
    session.run(MORE)
    address = Path(session.report(tmp_path / "study.html").path).as_uri()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)
        page, requests, complaints = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)

        def every(selector, test):
            found = page.eval_on_selector_all(selector, f"all => all.map(each => Boolean({test}))")
            return bool(found) and all(found)

        assert page.title() == "Does the drug prevent strokes?"
        assert NAME in page.inner_text("#script")
        assert every("img", "each.naturalWidth > 0")
        assert every("a", "document.querySelector(each.hash)")
        assert every("math", "each instanceof MathMLElement")
        assert every("msub", "each.lastChild.getBoundingClientRect().top > each.getBoundingClientRect().top")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.click("#summary a >> nth=1")
        assert 0 <= page.locator("#result-2").bounding_box()["y"] + 1 < 50

        # Paper cannot scroll, so all must fit.
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        assert every("table, math, img, svg, pre", f"each.getBoundingClientRect().right <= {A4_TEXT_WIDTH + 1}")
        assert every(".scroll", "each.scrollHeight <= each.clientHeight + 1")
        assert 3 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 15
        browser.close()

    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints
