"""Secrets are masked in all that is passed on, and the store keeps every character."""

import io
import zipfile
from pathlib import Path

import polars as pl
import pytest

from bootlake import Lake
from bootlake.masking import masked, masked_rows
from ci_nights import CI, date_of
from control_plane import etcd, zap
from logs import SAMPLES, boot, write
from stores import bootlake, fleet

SECRET = "Zq7xKwPv"
LEAKS = [
    'Post "https://intake.example.org/v2/logs?api_key={}&source=k8s": EOF',
    'Get "https://example.org/o?X-Amz-Credential={0}&X-Amz-Signature={0}"',
    "dial postgres://ann:{}@db.example.org:5432/kine: refused",
    "dial https://ann:a/b@{}@proxy.example.org/",
    "clone https://{0}{0}@git.example.org/a.git",
    "request had Authorization: Bearer {}",
    "headers map[Authorization:[Basic {}] Accept:[*/*]]",
    r'body="{{\"client_secret\":\"a {}\",\"user\":\"ann\"}}"',
    "timeout of /api/v1/namespaces/a/pods/b/exec?command=sh&command=-c&command=echo+{}&tty=true",
    "with DB_PASSWORD={} set",
    "ran join --token {}",
    "X-Api-Key: {}",
    "config {{User:admin Password:{}}}",
    "open kine:{}@tcp(db:3306)/kubernetes",
    "header Authorization: ApiKey {}",
    'config {{"password" : "it\'s {}"}}',
    'pod env {{"name":"DB_PASSWORD","value":"{}"}}',
    "kubeadm join --certificate-key={0} --api-key {0}",
    "reading client-key-data: {}",
    "redirect ?next=%2F%3Fapi_key%3D{}",
    "request exec?command=mysql+-p'{}'",
    "Cookie: a=1; sid={}",
    "was given eyJhbGciOiJSUzI1NiJ9.{}.abc",
    "was given ghp_{}abcdefgh",
    "Post https://hooks.slack.com/services/T0/B0/{}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    "the quote ends at https://ann:{}...",
    "it starts: https://ann:{}",
]
HARMLESS = [
    "invalid bearer token, service account token has been invalidated",
    'cannot get secret: secrets "a" not found',
    'FLAG: --token-auth-file="/etc/tokens.csv"',
    'key:"/registry/secrets/kube-system/a" range_end:"/registry/secrets0"',
    'Get "https://[::1]:6443/api/v1/secrets?limit=500&resourceVersion=0": EOF',
    'Post "https://hook.shop.svc:443/mutate?timeout=10s" as ann@example.org',
    "pull https://registry.example.org:5000/app@sha256:abc",
    'failed secret="kube-system/webhook-ca1"',
    "couldn't get secret: kube-system/cilium-ca1 not found",
    "docker://nginx:1.25@sha256:abc",
    "the quote ends at https://10.0.0.1:6443...",
    'FLAG: --use-service-account-credentials="true"',
    "group:external-secrets.io",
]


@pytest.mark.parametrize("text", LEAKS)
def test_secret_is_masked_alone_in_a_column_and_in_a_list(text):
    text = text.format(SECRET)
    assert SECRET not in masked(text) and masked(text)[:6] == text[:6]
    rows = masked_rows(pl.DataFrame({"^a$": [text, None], "b": [[text], None]}))
    assert rows.rows() == [(masked(text), [masked(text)]), (None, None)]


def test_ordinary_text_stays_as_it_is():
    lines = [line for path in SAMPLES.glob("*.txt") for line in path.read_text().splitlines()]
    assert len(lines) > 400
    assert [line for line in (*HARMLESS, *lines) if masked(line) != line] == []


def test_no_output_has_a_secret_and_the_log_is_exact():
    ci = CI()
    ci.nights(range(12), builds=1)
    for number, text in enumerate(LEAKS[:-3]):
        ci.build(12, says=f"{'EF'[number % 4 == 2]} {text.format(SECRET)}")
    write("mine/own.sql", "SELECT message, attrs FROM events")
    ci.build(12, says=f'E "refused" token="{SECRET}"')
    write("bootlake.toml", 'query_folders = "mine"')
    done = bootlake("nightly", "logs", "--out", "out", "--until", date_of(12))
    lake = Lake()
    lake.export("book.xlsx", format="xlsx")
    texts = {"the mail": done.stdout + done.stderr}
    for path in (*Path("out").rglob("*.*"), *lake.path.glob("current/past_findings/*")):
        is_parquet = path.suffix == ".parquet"
        texts[path.name] = str(pl.read_parquet(path).rows()) if is_parquet else path.read_text()
    with zipfile.ZipFile(io.BytesIO(Path("book.xlsx").read_bytes())) as book:
        texts["the workbook"] = "".join(book.read(name).decode() for name in book.namelist())
    texts["show"] = str(lake.show("aio/13").rows.rows())
    texts["the trace"] = str(lake.trace("aio/13"))
    texts["show of a crash"] = bootlake("show", "aio/15").stdout
    assert "ann:***@db" in texts["show of a crash"]
    assert [name for name, text in texts.items() if SECRET in text] == []
    for name in ("check.csv", "report.html", "findings.parquet", "own.csv", "the workbook", "show"):
        assert "api_key=***" in texts[name]
    assert "api_key=***" in texts["the trace"]
    assert LEAKS[0].format(SECRET) in "".join(lake.cat("aio/13"))
    assert lake.sql(f"FROM events WHERE contains(message, '{SECRET}')").height == len(LEAKS) - 2


def test_long_quote_is_not_cut_between_a_secret_and_its_name():
    words = f"{'x' * 200} api_key={'y' * 200}{SECRET}"
    text = etcd(zap(3, "it ends", level="fatal", error=words))
    lake = fleet({"kube-apiserver.log": boot(2, (9, "idle")), "etcd.log": text})
    (quote,) = lake.show("kube-apiserver.log").rows.filter(what="fatal")["detail"]
    assert quote.endswith("x api_key=***")
