"""`--listen`: metrics, the health check and the page."""

import re
import resource
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.harness.ports import LOOPBACK
from tests.harness.sql import identifier
from tests.harness.waiting import DEADLINE_SECONDS

MARKUP = '<img src=x onerror="document.title=1">\\'


def test_metrics_and_health_follow_the_jobs(world, scheduler, events):
    events.write(6)
    scheduler.add("events", events.script())
    script = scheduler.add(MARKUP, "SELECT error('no')")
    with scheduler.running("--listen", "0", "--max-lag", "1h"):
        scheduler.await_first_runs("events", MARKUP)
        assert scheduler.request("/health") == (503, f"job {MARKUP} is failing\n")
        _, metrics = scheduler.request("/metrics")
        script.write_text("SELECT 1")
        scheduler.await_runs(MARKUP)
        assert scheduler.request("/health") == (200, "ok\n")
        assert scheduler.request("/", "POST")[0] == 405
        assert scheduler.request(f"/../{world.database.name}")[0] == 404
        assert "<img" not in scheduler.request("/")[1]

    lines = [line for line in metrics.splitlines() if not line.startswith("#")]
    assert 'kafka_import_rows_imported_total{table="main.t"} 6' in lines
    assert 'kafka_import_lag_records{table="main.t"} 0' in lines
    assert r'kafka_import_job_state{name="<img src=x onerror=\"document.title=1\">\\",state="failing"} 1' in lines
    assert all(re.fullmatch(r'\w+\{(\w+="([^"\\]|\\.)*",?)+\} [\d.]+', line) for line in lines)


def test_status_serves_plain_runs_beside_a_client_that_stalls(world, scheduler, events):
    events.write(6)
    world.program.run(events.script(MAX_RECORDS_PER_RUN=1))
    with scheduler.serving_status("--max-lag", "3"), socket.create_connection((LOOPBACK, scheduler.port)) as stalled:
        stalled.sendall(b"POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\n")
        assert scheduler.request("/health") == (503, "table main.t is 4 records behind, more than 3\n")
        world.program.run(events.script())
        assert scheduler.request("/health") == (200, "ok\n")

        taken = world.program.invoke("status", world.database, "--listen", str(scheduler.port))
        assert (taken.returncode, "cannot listen on 127.0.0.1" in taken.stderr) == (1, True)


def test_idle_connections_stop_neither_jobs_nor_the_listener(scheduler):
    scheduler.add("only", "SELECT 1")
    with scheduler.running("--listen", "0") as process, ExitStack() as idle:
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (256, 256))
        for _ in range(600):
            idle.enter_context(socket.create_connection((LOOPBACK, scheduler.port)))
        scheduler.await_runs("only", 2)
        assert scheduler.request("/health") == (200, "ok\n")
    assert scheduler.job("only")["failed_runs"] == 0


def test_health_fails_while_the_scheduler_is_stopped(world, scheduler):
    scheduler.add("only", "SELECT 1")
    with scheduler.running():
        scheduler.await_first_runs("only")
    with scheduler.serving_status():
        assert scheduler.request("/health") == (503, "job only is stopped\n")
        world.program.invoke("pause", world.database)
        assert scheduler.request("/health") == (200, "ok\n")


def test_it_answers_only_under_its_own_names(scheduler):
    scheduler.add("only", "SELECT 1")
    own = ["localhost:80", "[::1]:80", LOOPBACK, socket.gethostname(), "Imports.example"]
    with scheduler.running("--listen", "0", "--host-name", "imports.example"):
        assert [scheduler.request("/", Host=name)[0] for name in own] == [200] * len(own)
        assert [scheduler.request(path, Host="localhost.example")[0] for path in ("/", "/metrics", "/health")] == [
            421
        ] * 3


def test_the_page_has_each_tables_topic_rate_and_latest_rejects(world, scheduler, events):
    for _ in range(4):
        events.write(50)
        events.write_bad_record()
        world.program.run(events.script(REJECT_LIMIT=1))
    with scheduler.serving_status():
        _, page = scheduler.request("/")

    rows, rate = re.findall(r'<td class="number">([\d,.]+)', page)[:2]
    assert (f'<td class="topics">{events.topic.name}<' in page, rows, float(rate.replace(",", "")) > 0) == (
        True,
        "200",
        True,
    )
    assert len(re.findall(rf"Rejected .* ago: {events.topic.name}, partition 0, offset \d+: .*many", page)) == 3


@pytest.mark.slow
def test_the_page_in_a_browser(world, scheduler, events):
    assert shutil.which("chromium"), "this test needs a browser: apt-get install chromium"
    events.write(1234)
    scheduler.add("orders", events.script("orders"))
    scheduler.add("odd", events.script(identifier(MARKUP), MAX_RECORDS_PER_RUN=10), every="1h")
    scheduler.add("broken", f"SELECT error('{MARKUP}')", every="1h")
    with scheduler.running("--listen", "0"):
        scheduler.await_runs("orders", 5)
        browser = [
            *("chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={world.folder}/browser"),
            # It reaches nothing but the page.
            *("--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"),
            *("--disable-background-networking", "--disable-component-update"),
            *("--window-size=1280,720", f"--screenshot={world.folder}/page.png", "--dump-dom"),
            f"http://{LOOPBACK}:{scheduler.port}/",
        ]
        page = subprocess.run(browser, capture_output=True, text=True, check=True, timeout=DEADLINE_SECONDS).stdout

    assert "<title>shop.duckdb · kafka-import</title>" in page
    assert "<img" not in page
    odd, orders = re.findall(r"<tbody>(.*?)</tbody>", page, re.DOTALL)[:2]
    assert all(cell in orders for cell in (">main.orders</th>", ">1,234</td>"))
    assert all(cell in odd for cell in ("&lt;img src=x", ">20</td>", ">1,214</td>"))
    corners = [len(re.findall(r'<polyline points="([^"]*)"', row)[0].split()) for row in (odd, orders)]
    assert corners[0] == 2
    assert corners[1] >= 10
    assert "job broken is failing" in page
