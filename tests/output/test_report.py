"""The report, in a real browser."""

import re
import shutil
from datetime import timedelta
from pathlib import Path
from statistics import median

import pytest
from playwright.sync_api import sync_playwright
from pytest import approx

from benchmarks.month import JOBS, LAST_DAY, write_month
from bootlake.output.report import words
from control_plane import etcd, zap
from logs import CREATED, SERVING, allocated, boot, day, group, log, request, webhook, write
from stores import fleet

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<"
JOB = r"/logs/(?P<job>[^/]+)/"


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
    page, noise = browser.new_page(viewport={"width": 380, "height": 800}), []
    for event in ("request", "console", "pageerror", "dialog"):
        page.on(event, lambda what: noise.append(what))
    url = write("report.html", html).resolve().as_uri()
    page.goto(url, wait_until="load")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert [getattr(each, "url", each) for each in noise] == [url]
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.set_viewport_size({"width": 1200, "height": 800})
    for link in page.eval_on_selector_all("a[href^='#']", "all => all.map(a => a.hash)"):
        assert page.locator(link).count() == 1
    return page


def job_rows(page):
    cells = "rows => rows.map(row => [...row.cells].slice(0, 5).map(cell => cell.innerText))"
    rows = page.eval_on_selector_all(".jobs tbody tr", cells)
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def span_of(bar, axis_s):
    """Where the browser has drawn a bar, in seconds."""
    own, lane = bar.bounding_box(), bar.locator("..").bounding_box()
    left = own["x"] - lane["x"]
    return approx([axis_s * x / lane["width"] for x in (left, left + own["width"])], abs=0.5)


def test_samples_show_one_bootstrap_and_count_only_the_runs_that_have_slow_requests(
    browser, samples
):
    page = opened(browser, samples.report(until="2026-08-11"))
    with_any = samples.sql("SELECT DISTINCT run_id FROM traces WHERE is_request").height
    assert f"47 slow requests, in {with_any} of the 5 runs" in page.inner_text("#rest")
    assert job_rows(page)[0][1].startswith("not fully judged Too few clusters")
    # The phases reach as far as the total time, though the baseline's chain ends sooner.
    assert job_rows(page)[0][3].startswith("64.7 s")
    assert "cilium.io → envoy-gateway-system/envoy-gateway" in page.inner_text(".waterfall")
    assert page.locator("#findings, #failed").count() == 0


def test_month_says_what_broke_since_when_and_where(browser, month):
    lake, builds = month
    page = opened(browser, lake.report(until=LAST_DAY))
    cilium = [each for each in builds if each.job == "aio-cilium" and not each.change]
    totals = [max(each.reached.values()) for each in cilium]
    now, usual = median(totals[-8:]), median(totals[:-24])
    rows = job_rows(page)
    assert rows[2] == [
        *("aio-cilium (main, periodic)", "slower", "8 with no result"),
        *(f"{now:.1f} s +{now / usual - 1:.0%}", f"{usual:.1f} s"),
    ]
    assert [row[1] for row in rows] == ["builds fail", "milestone lost", "slower", "OK", "OK"]
    upgrades = [each.result for each in builds if each.job == "kind-upgrade"][-5:]
    assert rows[0][2] == f"{upgrades.count('SUCCESS')} of 5"

    card = page.locator(".card").last
    heading = card.locator("h3").inner_text()
    assert heading.startswith("aio-cilium (main, periodic): kube-dns → cilium.io takes")
    assert heading.endswith("since Sun 28 June")
    assert "version v1.30.3 → v1.30.4" in card.inner_text()
    assert card.locator(".history circle").count() == len(cilium)
    onset, version = (card.locator(f"line.{each}").bounding_box() for each in ("onset", "version"))
    dots = card.locator(".history circle").evaluate_all("all => all.map(d => d.getBBox().x)")
    left = card.locator(".history svg").bounding_box()["x"]
    assert sum(left + x + 3 > onset["x"] for x in dots) == 3 * 8
    assert version["x"] == approx(onset["x"], abs=2)

    (example,) = (each for each in cilium if each.url == card.locator("a").get_attribute("href"))
    ends = [example.reached[name] for name in ("service:kube-system/kube-dns", "group:cilium.io")]
    axis_s = float(card.locator(".axis .bars span").last.inner_text().removesuffix(" s"))
    assert ends == span_of(card.locator(".marked .own"), axis_s)
    shown = lake.show(card.locator(".command").inner_text().removeprefix("bootlake show "))
    assert shown.build["build"] == example.build

    failed = {b.url for b in builds if b.result == "FAILURE" and b.started_at.date() == LAST_DAY}
    links = {link.get_attribute("href") for link in page.locator("#failed a").all()}
    assert links == {url for url in failed if "prow" in url}  # Zuul's files have no result


def night_of(number, cilium_s, *more, **options):
    records = (5, allocated("kube-system/kube-dns")), (cilium_s, group("cilium.io"))
    return boot(2, *sorted([*records, *more], key=lambda r: r[0]), start=day(number), **options)


def test_no_job_is_ok_unless_it_ran_and_could_be_judged(browser):
    usual = {n: 40 + n % 3 for n in range(30)}
    nights = {
        "fine": usual,
        "spike": usual | {29: 85},
        "young": {28: 40, 29: 40},
        "gone": dict.fromkeys(range(5), 40),
        "standing": usual | {n: 80 + n % 3 for n in range(14, 30)},
        "crashed": usual,
    }
    logs = {
        f"{job}/{number}.log": night_of(number, seconds, pid=pid)
        for pid, (job, own) in enumerate(nights.items(), 1)
        for number, seconds in own.items()
    }
    for number in (20, 29):
        logs[f"crashed/{number}.log"] = night_of(number, 41, (50, "F boom"), pid=9)
    page = opened(browser, fleet(logs, label_from=JOB).report(until=day(29, 3600)))
    rows = job_rows(page)
    assert [(job, verdict.split(" Service")[0][:16]) for job, verdict, *_ in rows] == [
        ("standing", "slower"),
        ("crashed", "1 crashed server"),
        ("spike", "not fully judged"),
        ("young", "not fully judged"),
        ("fine", "OK"),
        ("gone", "retired"),
    ]
    # The slowdown has filled the baseline, and is still held to the time before it.
    assert rows[0][3:] == ["82.0 s +100%", "41.0 s"]
    assert "29.log: a server ended with: boom" in page.inner_text("#failed")


def test_failed_build_has_its_troubles_on_one_axis(browser):
    start = day(12)
    logs = {f"aio/{n}/kube-apiserver.log": night_of(n, 40) for n in range(12)}
    troubles = (13, request(3000)), (15, webhook("gate", "EOF", "closed")), (30, "F boom")
    own = boot(2, (5, allocated("kube-system/kube-dns")), *troubles, start=start)
    sync = zap(22, "slow fdatasync", level="warn", start=start, took="2s")
    logs |= {"aio/12/kube-apiserver.log": own, "aio/12/etcd.log": etcd(sync, start=start)}
    lake = fleet(logs, label_from=r"/logs/(?P<job>\w+)/(?P<build>\d+)/")
    lake.label("aio/12", {"result": "FAILURE"})
    failure = opened(browser, lake.report(until=start + timedelta(hours=1))).locator(".failure")
    assert failure.locator(".axis .bars span").last.inner_text() == "40 s"
    spans = {"endless": [5, 30], "node": [0, 30], "request": [10, 13], "etcd": [20, 22]}
    for kind, expected in (spans | {"webhook": [15, 15]}).items():
        assert expected == span_of(failure.locator(f".bars .{kind}"), 40)
    assert [5, 40] == span_of(failure.locator(".bars .usual").last, 40)  # noqa: SIM300
    assert "Ended at 30.0 s with: boom" in failure.inner_text()


def test_markup_from_logs_labels_and_names_is_text(browser, lake):
    slow = request(11_000, "leases", agent=MARKUP.replace(" ", "+"), step=MARKUP)
    records = [(1, SERVING), (1, CREATED), (2, allocated(f"{MARKUP}/a")), (20, slow), (20, slow)]
    records += [(21, webhook("</svg><script>", "x")), (22, f"F </script>{MARKUP} @here")]
    labels = {"job": f"[a](b) {MARKUP}", "url": "javascript:alert(3)"}
    for number in range(10):
        write(f"old/{number}.log", boot(1, start=day(-1 - number)))
    lake.ingest([f"old/{number}.log" for number in range(10)], labels=labels, year=2026)
    name = f'"{MARKUP}.log'
    lake.ingest(write(name, log(*records, host="<i>")), labels=labels | {"build": "1"}, year=2026)
    filters = {"where": {"job": labels["job"]}, "until": "2026-05-28"}
    page = opened(browser, lake.report(**filters))
    assert page.locator("script, img, i, a:not([href^='#'])").count() == 0
    text = page.inner_text("body")
    assert all(shown in text for shown in (name, f"job=[a](b) {MARKUP}", "</script><img"))
    summary = lake.report(format="markdown", **filters)
    assert "here" in summary
    assert not any(each in summary for each in ("<", "@here", "[a](b)", "javascript"))


def test_grave_findings_are_not_buried_by_new_messages():
    noise = [(60, f"E {one} {other} " + "again " * 20) for one in "abcdefgh" for other in "uvwxy"]
    logs = {}
    for pid, job in enumerate(["a-noisy", "b-slow", "c-fine"], 1):
        logs |= {f"{job}/{n}.log": night_of(n, 40 + n % 3, pid=pid) for n in range(12)}
    logs["a-noisy/last.log"] = night_of(12, 40, *noise)
    logs["c-fine/last.log"] = night_of(12, 40, pid=3)
    logs["b-slow/last.log"] = night_of(12, 400, pid=2)
    summary = fleet(logs, label_from=JOB).report(format="markdown", until=day(12, 3600))
    findings = [line for line in summary.splitlines() if line.startswith("- ")]
    assert "b-slow" in findings[0] and len(summary) <= 3000
    told, more = summary.count("**new message**"), re.search(r"- (\d+) more findings", summary)
    assert told and told + int(more[1]) == 40 and "**OK**: c-fine" in summary


def test_failed_input_of_a_recent_build_is_no_all_clear_on_a_second_ingest(lake):
    write_month(Path("logs"), 1, JOBS[2:3], day_count=12)
    until = LAST_DAY - timedelta(days=1)
    newest = max(Path("logs").rglob("0.log"), key=lambda path: path.read_text()[:10] == f"{until}")
    newest.write_bytes(bytes(range(256)))
    for _ in range(2):
        lake.ingest("logs")
    summary = lake.report(format="markdown", until=until)
    assert (
        "## bootlake: Could not read /" in summary
        and "1 failed input, not fully judged**: kind-upgrade" in summary
    )
    build = newest.parts[4]
    lake.label(f"kind-upgrade/{build}", {"result": "FAILURE"})
    detail = lake.query("failed_builds").filter(build=build)["detail"].item()
    assert "an input failed: it is a binary file" in detail


def test_what_has_no_data_is_left_out(lake):
    lake.ingest(write("a.log", log()))
    html = lake.report(until="2026-05-28").partition("<body>")[2]
    assert re.findall("<h[24]>([^<]*)", html) == [
        "Is anything wrong?",
        "The rest",
        "The latest bootstrap",
    ]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0032, "3.2 ms"), (0.93, "0.93 s"), (0.9999, "1.0 s"), (99.96, "100 s"), (1647.3, "27 min")],
)
def test_durations_are_written_as_people_do(seconds, text):
    assert words.duration(seconds) == text
