"""The HTML pages, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import jaxlat
from support.commands import SAMPLES

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")


def in_browser(page, script):
    """What `script` returns on the loaded page, which must have raised no error and fetched nothing."""
    watching = "<script>var errors = []; onerror = (message) => errors.push(message)</script>"
    asking = f"""<script>onload = () => {{
        const all = (selector) => [...document.querySelectorAll(selector)];
        const answer = (() => {{ {script} }})();
        document.body.textContent = JSON.stringify([errors, performance.getEntriesByType("resource").length, answer]);
    }}</script>"""
    Path("page.html").write_text(page.replace("<body>", "<body>" + watching).replace("</body>", asking + "</body>"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + (" --no-sandbox" if os.geteuid() == 0 else "")
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={Path.cwd()}/profile", Path("page.html").absolute().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    errors, fetched, answer = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (errors, fetched) == ([], 0)
    return answer


def test_the_flame_graph_zooms_and_users_text_stays_text(cli):
    hostile = "</script><img src=x onerror=errors.push(1)>"
    Path("r.json").write_text((SAMPLES / "explain.json").read_text().replace("advance", hostile))
    before, after, images, flagged, text = in_browser(
        cli("show r.json --format html").out,
        """
        const frames = () => all("#flame button").map((cell) => [cell.textContent, cell.style.width]);
        all("#flame-controls button")[3].click();
        const before = frames();
        all("#flame button").filter((cell) => cell.style.width !== "100%").at(-1).click();
        const flagged = all(".flagged").map((row) => row.textContent);
        return [before, frames(), all("img").length, flagged, document.body.innerText];
        """,
    )
    assert before[0][0].endswith("operations") and len(after) < len(before)
    assert {width for _, width in after} == {"100%"}
    assert images == 0 and hostile in text
    assert "for value in values:" in flagged[0]


def test_a_package_folds_into_one_frame(cli):
    calls = [
        {"file": file, "line": 1, "function": f"f{n}", "package": package, "parent": n - 1 if n else None}
        for n, (file, package) in enumerate([("m.py", None), ("a.py", "optax"), ("b.py", "optax"), ("m.py", None)])
    ]
    calls[-1]["compile_seconds"] = 1.0
    Path("r.json").write_text(json.dumps(json.loads((SAMPLES / "explain.json").read_text()) | {"calls": calls}))
    before, after = in_browser(
        cli("show r.json --format html").out,
        """
        const names = () => all("#flame button").slice(1).map((cell) => cell.textContent.split(" ")[0]);
        const before = names();
        all("#flame-packages button")[0].click();
        return [before, names()];
        """,
    )
    assert (before, after) == (["f0", "f1", "f2", "f3"], ["f0", "optax", "f3"])


def test_the_timeline_has_every_stage_and_zooms(cli):
    report = json.loads((SAMPLES / "watch.json").read_text())
    count, growth = in_browser(
        cli("show --format html", SAMPLES / "watch.json").out,
        """
        const zoom = all("#timeline-zoom")[0], before = all(".track")[0].offsetWidth;
        zoom.value = 2;
        zoom.dispatchEvent(new Event("input"));
        return [all(".track i").length, all(".track")[0].offsetWidth / before];
        """,
    )
    assert (count, round(growth)) == (len(report["timeline"]), 4)


def test_a_sweep_is_plotted_against_its_parameter(cli):
    lines = in_browser(
        cli("show --format html", SAMPLES / "sweep.json").out,
        'return all("svg polyline").map((line) => [line.points.length, line.getBBox().width > 100]);',
    )
    assert lines and all(line == [3, True] for line in lines)


@pytest.mark.parametrize("ink", ["#111", "#eee"])
def test_reports_in_a_notebook_keep_apart_and_follow_its_theme(ink):
    fragments = "".join(jaxlat.load(SAMPLES / "explain.json")._repr_html_() for _ in range(2))
    page = f'<meta charset="utf-8"><body><div style="color:{ink}"><h1>Mine</h1>{fragments}</div></body>'
    pressed, drawn, sizes, colours = in_browser(
        page,
        """
        const reports = all(".jaxlat"), style = (selector) => getComputedStyle(document.querySelector(selector));
        reports[1].querySelectorAll("#flame-controls button")[3].click();
        return [
            reports.map((report) => report.querySelector("#flame-controls [aria-pressed=true]").textContent),
            reports.map((report) => report.querySelectorAll("#flame button").length > 1),
            ["h1", ".jaxlat h1"].map((selector) => style(selector).fontSize),
            ["h1", ".jaxlat td"].map((selector) => style(selector).color),
        ];
        """,
    )
    assert (pressed, drawn, sizes[0]) == (["compile", "operations"], [True, True], "32px")
    assert sizes[0] != sizes[1] and colours[0] == colours[1]
