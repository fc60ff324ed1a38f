"""The printed address and the route of docs/mlflow.md, in a browser. Both depend on MLflow's version."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=40_000)


@pytest.fixture
def server(cli, blobs, home):
    """Of a home that has been moved, with two data sets."""
    grid = *blobs.overrides, "method=lsh,itq,pca_abq", "bits=8", "imbalance=2,10", "launcher=serial"
    assert cli("run", "-m", *grid, "dataset.name=one,two", "protocol.k=50").status == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "metahash_bench", "ui", "--port", str(port)]
    env = os.environ | {"METAHASH_HOME": str(home.rename(home.with_name("moved")))}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=env, start_new_session=True, **pipes) as process:
        yield process, port
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_the_address_opens_the_results_with_charts_and_report_a_click_away(browser, server):
    process, port = server
    address = process.stdout.readline().removeprefix("MLflow UI: ").strip()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))
    context = browser.new_context(viewport={"width": 1800, "height": 1100})
    context.route(
        lambda url: "/assistant/" in url or f"127.0.0.1:{port}" not in url, lambda route: route.abort()
    )
    page = context.new_page()

    def follow(link):
        with context.expect_page() as opened:
            page.get_by_role("link", name=link, exact=True).click()
        return opened.value

    def column(page, name):
        expect(page.locator(f'.ag-cell[col-id="{name}"]').first).to_contain_text(".")
        return [float(page.inner_text(f'[row-index="{row}"] [col-id="{name}"]')) for row in range(3)]

    page.goto(address)
    scores = column(page, "metrics.`one/mAP at 50`")
    assert scores == sorted(scores, reverse=True)
    expect(page.get_by_role("link", name="pca_abq λ=0.75")).to_be_visible()

    chart = follow("Charts").get_by_test_id("experiment-view-compare-runs-card").first
    expect(chart).to_contain_text("one/mAP at 50 against ratio")
    expect(chart.locator(".scatterlayer .js-line").first).to_be_attached()
    for name in ("lsh", "itq", "pca_abq λ=0.75"):
        expect(chart).to_contain_text(f"{name} (one/")

    report = follow("Report").frame_locator("iframe")
    report.get_by_role("heading", name="two · given").click()
    expect(report.locator(".section[open] table.scores")).to_be_visible()

    runs = follow("Single runs")
    assert (scores := column(runs, "metrics.`map`")) == sorted(scores, reverse=True)
    context.close()
    process.terminate()
    assert process.communicate(timeout=60)[0] == ""


def test_a_busy_port_prints_no_address(cli):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = cli("ui", "--port", busy.getsockname()[1])
    assert (done.status, done.out) == (2, "")
    assert "already in use" in done.err
