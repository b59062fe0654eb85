"""`--listen`: metrics, the health check and the page."""

import re
import shutil
import socket
import subprocess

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
