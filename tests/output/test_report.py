"""The report, in a real browser."""

import re
import shlex
import shutil
from contextlib import chdir
from datetime import timedelta
from os import listdir
from pathlib import Path
from statistics import median

import pytest
from playwright.sync_api import sync_playwright
from pytest import approx

from benchmarks.bootstraps import CNI_IMAGE, LAST_NIGHT, ZUUL, write_nights
from benchmarks.month import JOBS, LAST_DAY, write_month
from benchmarks.whole import FAULTS, HELM
from bootlake import Lake
from bootlake.output.report import words
from ci_nights import CI, DNS
from control_plane import etcd, zap
from logs import (
    CREATED,
    SAMPLES,
    SERVING,
    allocated,
    boot,
    day,
    group,
    log,
    request,
    webhook,
    write,
)
from stores import bootlake, fleet

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<"
INTERNAL = r"`|\b0 recent|\d (?:recent |baseline )?runs?\b|new_message|no_runs|image_pull|_unreach"
HOOK = 'Call mutating webhook" configuration:c,webhook:gate.example.com,resource:pods "'
ETCD_IS_DOWN = "context deadline exceeded"
JOB = r"/logs/(?P<job>[^/]+)/"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet).new_context()


def opened(browser, html):
    """The page, once it has shown that it asks for nothing, logs nothing, and fits a phone."""
    page, noise = browser.new_page(), []
    page.set_viewport_size({"width": 390, "height": 800})
    for event in ("request", "console", "pageerror", "dialog"):
        page.on(event, lambda what: noise.append(what))
    url = write("report.html", html).resolve().as_uri()
    page.goto(url, wait_until="load")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert [getattr(each, "url", each) for each in noise] == [url]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size({"width": 1200, "height": 800})
    assert not re.findall(INTERNAL, page.inner_text("body"))
    astray = "all => all.map(a => a.hash).filter(to => document.querySelectorAll(to).length != 1)"
    assert page.eval_on_selector_all("a[href^='#']", astray) == []
    return page


def job_rows(page):
    cells = "rows => rows.map(row => [...row.cells].slice(0, 5).map(cell => cell.innerText))"
    rows = page.eval_on_selector_all(".jobs .row", cells)
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def span_of(bar, axis_s):
    """Where the browser has drawn a bar, in seconds."""
    own, lane = bar.bounding_box(), bar.locator("..").bounding_box()
    left = own["x"] - lane["x"]
    return approx([axis_s * x / lane["width"] for x in (left, left + own["width"])], abs=0.5)


def cells(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    )


def pasted(command):
    """What it prints in another folder."""
    Path("elsewhere").mkdir(exist_ok=True)
    with chdir("elsewhere"):
        done = bootlake(*shlex.split(command)[1:])
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def test_first_page_describes_each_cluster_and_leads_to_the_files(browser):
    assert bootlake("nightly", SAMPLES, "--out", "out").returncode == 0
    page = opened(browser, Path("out/report.html").read_text())
    text = page.inner_text("body")
    assert job_rows(page) == [["all clusters", "not fully judged", "64.7 s -2%", "66.2 s"]]
    assert page.locator("#findings, #failed").count() == 0
    rows = {row[0][:3]: row[2:] for row in cells(page.locator("table:has-text('Stalls')").first)}
    assert sorted(rows) == ["000", "001", "002", "003", "004"]
    # The slow requests, stalls, failed webhook calls and addresses of the five samples.
    assert [sum(map(int, column)) for column in zip(*rows.values(), strict=True)] == [47, 8, 24, 63]
    assert page.locator(".cluster .waterfall").count() == 5
    assert "kube-system/kube-dns got 10.96.0.10" in text and "in 5 of the 5 clusters" in text
    files = {link.get_attribute("href") for link in page.locator("a[href$='.csv']").all()}
    assert {"stall_list.csv", "service_ips.csv", "summary.csv"} <= files <= set(listdir("out"))
    messages = [row[0] for row in cells(page.locator("table:has-text('Message')").last)]
    assert len(set(messages)) == len(messages) == 5

    # The table, the waterfall and `show` have one chain, and one usual time for each phase.
    phases = cells(page.locator("table:has-text('Phase')").first)
    usual = page.locator(".cluster").first.locator(".lane:not(.axis) .figure .quiet")
    assert usual.all_inner_texts() == [row[2] for row in phases]
    shown = pasted(page.locator(".cluster .command").first.inner_text())
    assert all(row[0].replace("→", "->") in shown for row in phases)
    assert phases[2][2] == "0.85 s" and " 0.85 priority_classes ->" in shown


def test_longest_request_is_that_of_the_cluster_though_it_lies_past_the_axis(browser):
    lake = fleet({"a.log": boot(2, (1, request(500)), (300, request(870)))})
    lane = opened(browser, lake.report(until=day(1))).locator(".lane:has-text('slow requests')")
    assert "1, and 1 later" in lane.inner_text() and "The longest took 0.87 s" in lane.inner_text()


def test_way_down_leads_to_the_lines_and_its_command_still_holds_weeks_later(browser):
    write_nights(Path("logs"), "aio", FAULTS["cni-pull"][0], ZUUL)
    write("mine.toml", 'done = "group:cilium.io"')
    lake = Lake("my store", config="mine.toml")
    lake.ingest("logs")
    card = opened(browser, lake.report(until=LAST_NIGHT.date())).locator(".card")
    levels = [each.splitlines() for each in card.locator(".way li").all_inner_texts()]
    names = [f"step {HELM} took", "pod kube-system/cilium-", f"image {CNI_IMAGE} took"]
    assert levels[0][0].startswith("phase kube-dns → cilium.io took")
    assert [text[: len(name)] for (text, _), name in zip(levels[1:], names, strict=True)] == names
    on_the_line = ["cilium.io", HELM, "", CNI_IMAGE]
    for (_, place), expected in zip(levels, on_the_line, strict=True):
        path, _, number = place.rpartition(":")
        assert expected in Path(path).read_text().splitlines()[int(number) - 1]
    assert levels[2][0].split()[1].partition("/")[2] in Path(levels[2][1].split(":")[0]).read_text()

    command = card.locator(".command").inner_text()
    assert f"`{command}`" in lake.report(format="markdown", until=LAST_NIGHT.date())
    assert "--config" in command and f"cause: image_pull {CNI_IMAGE}" in pasted(command)


def test_old_slowdown_has_one_usual_time_and_cause_and_a_history(browser, lake, no_files):
    for number in range(40):
        slow = [(20, request(9000, verb="POST", name="Create", step=HOOK))] * (number >= 15)
        ending = [(70, "F boom")] * (8 <= number <= 12)
        write(f"logs/{number}.log", night_of(number, 12 + 9 * bool(slow), *slow, *ending))
    lake.ingest("logs", year=2026, labels={"job": "aio"})
    for night in (12, 13):
        lake.publish("out", until=day(night).date())
    page = opened(browser, lake.report(until=day(35).date()))
    card = page.locator(".card")
    assert "takes 16.0 s, up from 7.0 s" in card.inner_text()
    assert "the webhook gate.example.com" in card.inner_text()
    shown = pasted(card.locator(".command").inner_text())
    assert "16.00 7.00 service:kube-system/kube-dns" in shown and "cause: webhook" in shown
    lost = cells(page.locator("table:has-text('Time lost')"))
    assert lost == [["the webhook gate.example.com", "189 s", "21"]]
    slower, crashes = cells(page.locator("table:has-text('What happened')"))
    assert slower[::2] == ["12 Jun 2026", "still stands"]
    crashed = "In 5 of 5 clusters a server ended fatally, against 0 of 8 before."
    assert crashes == ["5 Jun 2026", crashed, "fixed on 10 Jun"]


def test_each_verdict_leads_to_its_own_card_and_a_build_has_one_name_and_time(browser, lake):
    ci, down = CI(), "F Error creating leases: error creating storage factory: " + ETCD_IS_DOWN
    for job in ("crash", "both", "fine"):
        ci.nights(range(12), job, builds=2)
    for number in range(3):
        text = boot(2, (6, DNS), (60, down), start=day(12, 3000 * number))
        ci.build(12, "crash", result="FAILURE", log=text)
        ci.build(12, "both", slower=3)
    ci.nights([11], "both", builds=3, says="E a new complaint")
    ci.build(12, "both", says="E a new complaint")
    ci.build(12, "fine")
    lake.ingest("logs")
    page = opened(browser, lake.report(until=day(12).date()))
    page.reload()  # with its sections folded again
    targets = {}
    for verdict in page.locator(".jobs .tag").all():
        verdict.focus()
        page.keyboard.press("Enter")
        target = page.locator(":target")
        assert target.is_visible() and 0 <= target.bounding_box()["y"] < 800
        targets[verdict.inner_text()] = target.inner_text()
    for kind in ("servers crash", "slower", "new message"):
        assert targets[kind].startswith(kind) and "Times count from" in targets[kind]
    assert "Phases" in targets["OK"]

    crash = targets["servers crash"]
    assert "etcd could not be reached (shown" in crash and "likely" not in crash
    name, time = re.search(r"(crash, \d+) (\w+ \d+ June 2026, [\d:]+)", crash).groups()
    failure = page.locator(".failure", has_text=name)
    assert time in failure.inner_text()
    assert failure.locator(".command").inner_text() in crash


def test_silence_is_dated_and_a_quiet_weekend_is_no_alarm(browser, lake, no_causes):
    ci = CI()
    ci.nights([n for n in range(23) if day(n).weekday() < 5], builds=1)  # up to Friday, 19 June
    lake.ingest("logs")
    sunday = opened(browser, lake.report(until="2026-06-21"))
    assert sunday.inner_text("header").endswith(
        "No findings. No job has run since Fri 19 June 2026, and none was due."
    )
    assert job_rows(sunday)[0][1] == "no recent run" and "no cluster is" in sunday.inner_text(
        "#rest"
    )
    page = opened(browser, lake.report(until="2026-06-29"))
    assert page.inner_text("h1") == "No logs arrived. 1 finding."
    assert page.inner_text(".card h3").endswith("no logs have arrived since Mon 22 June")
    assert "to Fri 19 June 2026" in page.inner_text(".history figcaption")
    days = page.locator(".history text[text-anchor=middle]").all_text_contents()
    assert days[0] == "29 Jun" and "since 22 Jun" in page.text_content(".history")


def test_short_history_points_at_a_total_that_is_far_up_and_builds_alone_blame_no_filter(browser):
    lake = fleet({f"{n}.log": night_of(n, 40 if n < 3 else 77.2) for n in range(4)})
    page = opened(browser, lake.report(until=day(3).date()))
    assert page.inner_text(".row .alarm") == "+93%"
    assert page.inner_text(".reason").startswith("The total time is 93% longer than before. Too")
    CI().build(0, result="FAILURE", log=False)
    Lake().ingest("logs")
    header = opened(browser, Lake().report(until=day(0).date())).inner_text("header")
    assert "none of them has an API server's log" in header and "--where" not in header


@pytest.mark.parametrize("place", [0, 150, 399])
def test_cut_keeps_what_tells_two_messages_apart(place):
    one, other = ("x" * place + letter + "y" * (399 - place) for letter in "AB")
    cut = [words.told_apart(text, [one, other], 120) for text in (one, other)]
    assert "A" in cut[0] and "B" in cut[1] and max(map(len, cut)) <= 120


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
    assert example.url in pasted(card.locator(".command").inner_text())

    failed = {b.url for b in builds if b.result == "FAILURE" and b.started_at.date() == LAST_DAY}
    links = {link.get_attribute("href") for link in page.locator("#failed a").all()}
    assert links == {url for url in failed if "prow" in url}  # Zuul's files have no result


def night_of(number, cilium_s, *more, **options):
    records = (5, allocated("kube-system/kube-dns")), (cilium_s, group("cilium.io"))
    return boot(2, *sorted([*records, *more], key=lambda r: r[0]), start=day(number), **options)


def test_no_job_is_ok_unless_it_ran_and_could_be_judged(browser, no_causes):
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
    assert [(job, verdict) for job, verdict, *_ in rows] == [
        ("standing", "slower"),
        ("crashed", "1 crashed server"),
        ("spike", "not fully judged"),
        ("young", "not fully judged"),
        ("fine", "OK"),
        ("gone", "retired"),
    ]
    # The slowdown has filled the baseline, and is still held to the time before it.
    assert rows[0][2:4] == ["82.0 s +100%", "41.0 s"]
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


def test_grave_findings_are_not_buried_by_new_messages(no_causes):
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
        "Each job in detail",
        "Its cluster ",
    ]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0032, "3.2 ms"), (0.93, "0.93 s"), (0.9999, "1.0 s"), (99.96, "100 s"), (1647.3, "27 min")],
)
def test_durations_are_written_as_people_do(seconds, text):
    assert words.duration(seconds) == text
