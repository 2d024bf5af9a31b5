"""The report in headless Chromium, with no network."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rlcompare.cli import main
from stores import add_entry

LABEL = '_<img src=x> </svg></script> "$a_1$" {{ 7 }} &amp;'
QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"),
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    store = tmp_path_factory.mktemp("report")
    for env in ("A-v0", "<i>B</i>-v0"):
        add_entry(store, [400, 420, 450], env=env)
        add_entry(store, [200, 260], env=env, library="pfrl", label=LABEL, metrics=[LABEL], caveats=[LABEL])
        add_entry(store, [None], env=env, library="tianshou", error=LABEL + "x" * 200)
    with pytest.raises(SystemExit) as stop:
        main(["report", str(store), "-o", str(store / "report.html"), "--title", LABEL])
    assert stop.value.code == 0
    return (store / "report.html").as_uri()


@pytest.fixture
def page(browser, address):
    """The report, open. Whatever a test does with it, there must be no console message and no request."""
    messages, requests = [], []
    with browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", messages.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
    assert messages == []
    assert requests == [address]


def test_the_controls_work(page):
    pictures = page.locator("#curves .picture:visible")
    for choice, label in (("Seconds", "Training seconds"), ("Episodes", "Training episodes"), ("Steps", "steps")):
        page.get_by_role("radio", name=choice).check()
        expect(pictures).to_contain_text([label, label])
        expect(pictures).to_have_count(2)

    means, seeds, bands = (pictures.locator(f".{role}:visible") for role in ("mean", "seeds", "band"))
    expect(seeds).to_have_count(0)
    page.locator("#curves").get_by_label("Show single seeds").check()
    expect(seeds).to_have_count(4)

    boxes = page.get_by_role("checkbox", name="sb3")
    boxes.first.uncheck()
    expect(boxes.nth(1)).not_to_be_checked()
    for parts in (means, seeds, bands):
        expect(parts).to_have_count(2)
    assert "#0072b2" not in means.first.inner_html(), "the line that is left is not sb3's"
    boxes.nth(1).check()
    expect(means).to_have_count(4)

    page.locator("#scores").get_by_text("LaTeX").first.click()
    page.get_by_role("button", name="Copy the LaTeX").click()
    expect(page.get_by_role("button", name="Copy the LaTeX")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").startswith(r"\begin{tabular}")


def test_labels_stay_text(page):
    assert page.title() == LABEL
    for place in ("h1", "#caveats", "#curves .legend", "#scores td", "#scores svg text", "#failures pre"):
        assert any(LABEL in text for text in page.locator(place).all_text_contents()), place
    assert page.locator("img, i").count() == 0
    assert page.locator("script").count() == 1


def test_every_reference_has_one_target(page):
    ids = page.eval_on_selector_all("[id]", "elements => elements.map(element => element.id)")
    links = page.eval_on_selector_all("a, use", "links => links.map(link => link.href.baseVal ?? link.hash)")
    assert len(ids) == len(set(ids))
    assert {link.removeprefix("#") for link in links} <= set(ids)


def test_nothing_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.eval_on_selector_all("details", "elements => elements.forEach(element => element.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_printing_unfolds_what_is_folded_and_folds_it_again(page):
    folded = "document.querySelectorAll('.statistics:not([open])').length"
    page.evaluate(f"addEventListener('beforeprint', () => window.foldedInPrint = {folded})")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("foldedInPrint") == 0
    assert page.evaluate(folded) == 2
