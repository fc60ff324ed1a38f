"""Take the manual's pictures of the default sweep. Run after `make sweep`: python -m benchmarks.pictures"""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from metahash_bench.storage import home

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SIZE = {"width": 1280, "height": 860}


def main() -> None:
    report = home() / "reports" / "default"
    PICTURES.mkdir(exist_ok=True)
    shutil.copy(report / "figures" / "mnist-map-ratio.png", PICTURES / "map-ratio.png")
    command = [sys.executable, "-m", "metahash_bench", "ui", "default", "--port", "5099"]
    with sync_playwright() as playwright, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport=SIZE)
            page.route("**/assistant/**", lambda route: route.abort())
            page.goto((report / "report.html").as_uri())
            page.screenshot(path=PICTURES / "report.png")

            page.goto(ui.stdout.readline().split()[-1])
            page.locator("[data-assistant-ui]").get_by_label("Close").first.click()
            page.wait_for_selector(".ag-row")
            page.screenshot(path=PICTURES / "mlflow-results.png")
            page.goto(page.get_by_role("link", name="Charts").evaluate("link => link.href"))
            page.reload()
            page.wait_for_selector(".scatterlayer .js-line", state="attached")
            page.wait_for_timeout(1000)
            page.screenshot(path=PICTURES / "mlflow-charts.png")
        finally:
            ui.terminate()


if __name__ == "__main__":
    main()
