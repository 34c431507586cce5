"""The report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks import scenarios
from benchmarks.month import LAST_DAY
from logs import CREATED, SERVING, allocated, log, request, webhook, write

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def opened(browser, html):
    """The page, once it has shown that it asks for nothing, logs nothing, and fits a phone."""
    page, noise = browser.new_page(viewport={"width": 400, "height": 800}), []
    for event in ("request", "console", "pageerror", "dialog"):
        page.on(event, lambda what: noise.append(what))
    url = write("report.html", html).resolve().as_uri()
    page.goto(url, wait_until="load")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert [getattr(each, "url", each) for each in noise] == [url]
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    return page


def test_samples(browser, samples):
    page = opened(browser, samples.report(until="2026-08-11"))
    text = page.inner_text("body")
    for figure in (
        "5 runs, with 1,024 events",
        "47 slow requests",
        "8 stalls",
        "24 failed calls",
        "929.547",
        "2026-05-28 00:37:22",
        "took 2.2 s",
    ):
        assert figure in text
    charts = page.locator("figure svg").all()
    assert len(charts) == 12
    assert all(chart.locator(".role-mark path").count() for chart in charts)
    assert all("Query:" in caption.inner_text() for caption in page.locator("figcaption").all())
    assert "4.84" in page.locator("details").first.locator(".late").first.inner_text()


def test_planted_regression_is_the_headline(browser, lake):
    change = scenarios.Change(day=9, slower={"group:cilium.io": 1.6})
    until = scenarios.write_fleet(Path("logs"), 1, 10, 15, change)
    lake.ingest("logs")
    page = opened(browser, lake.report(until=until))
    assert page.inner_text("h1").startswith("Bootstraps got slower. 1 finding")
    assert "No slow request was logged." in page.inner_text("#slow")


def test_month_has_each_job_and_links_to_its_failed_builds(browser, month):
    lake, builds = month
    page = opened(browser, lake.report(until=LAST_DAY, by=["job", "build_type"]))
    links = {link.get_attribute("href") for link in page.locator("a").all()}
    assert links >= {build.url for build in builds if not build.node_count}
    text = page.inner_text("body")
    assert "slower · job=aio-cilium" in text and "Changed: version v1.30.3 -> v1.30.4" in text


def test_markup_from_logs_labels_and_names_is_text(browser, lake):
    slow = request(11_000, "leases", agent=MARKUP.replace(" ", "+"), step=MARKUP)
    records = [(1, SERVING), (1, CREATED), (2, allocated(f"{MARKUP}/a")), (20, slow), (20, slow)]
    records += [(21, webhook("</svg><script>", "x")), (22, f"F </script>{MARKUP}")]
    lake.ingest(
        write(f"{MARKUP}.log", log(*records, host="<i>")),
        labels={"job": f"[a](b) {MARKUP}", "build": "1", "url": "javascript:alert(3)"},
    )
    filters = {"where": {"job": f"[a](b) {MARKUP}"}, "until": "2026-05-28"}
    page = opened(browser, lake.report(**filters))
    assert page.locator("script, img, i, a").count() == 0
    text = page.inner_text("body")
    assert all(
        shown in text for shown in (f"{MARKUP}.log", f"job=[a](b) {MARKUP}", "</script><img")
    )
    assert "<" not in lake.report(format="markdown", **filters)


def test_one_bare_run_gives_a_line_for_each_empty_section(lake):
    lake.ingest(write("a.log", log()))
    html = lake.report()
    assert "<svg" not in html and "No bootstrap reached a milestone." in html
