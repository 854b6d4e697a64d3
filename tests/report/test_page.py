import csv
import html
import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from rich.console import Console

import fcombine as fc
from fcombine.report import terminal, text
from fcombine.report.style import thinned

NAMES = ["<b>bold</b>", "=1+1", r"$\frac{a$", "_a|b*c*", "[red]50% & #1", "預測", "x" * 90, "two\nlines"]
PLOTS = [name for name in dir(fc.Report) if name.startswith("plot_")]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A report on a pool too large to show whole, whose best experts have names that mean something in some format."""
    rng, names = np.random.default_rng(0), [*NAMES, *(f"model {k}" for k in range(12))]
    y = rng.normal(100, 5, 40)
    table = pd.DataFrame({"y": y} | {name: y + rng.normal(0, 1 + k, 40) for k, name in enumerate(names)})
    report = fc.evaluate(table, "ml-poly", title="<i>Q1</i> $5 & $6", unit="$/MWh")
    return report, report.write(tmp_path_factory.mktemp("awkward"), "svg")


def test_the_folder_has_every_part(folder):
    figures = {path.stem for path in (folder / "figures").glob("*.png")}
    assert figures == {name.removeprefix("plot_") for name in PLOTS}
    for name in ("regret", "significance", "by_lead", "by_hour", "by_day", "by_period", "daily", "intervals"):
        assert all((folder / f"tables/{name}.{kind}").stat().st_size for kind in ("csv", "md", "tex"))
    assert (folder / "report.html").stat().st_size < 3e6
    summary = (folder / "summary.md").read_text(encoding="utf-8")
    assert all((folder / link).exists() for link in re.findall(r"\]\((.*)\)", summary))


def test_in_a_browser_at_desktop_and_phone_widths(folder, awkward):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page, heard = playwright.chromium.launch(executable_path=browser).new_page(), []
        page.on("request", lambda request: request.url.startswith("data:") or heard.append(request.url))
        page.on("console", lambda message: heard.append(message.text))
        for place in (folder, awkward[1]):
            heard.clear()
            page.goto((place / "report.html").as_uri())
            assert heard == [page.url]
            assert page.evaluate("document.images.length > 5 && [...document.images].every(i => i.naturalWidth > 900)")
            for width, media in ((1280, "screen"), (360, "screen"), (680, "print")):
                page.set_viewport_size({"width": width, "height": 740})
                page.emulate_media(media=media)
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.locator("#verdict h2").bounding_box()["y"] < 200
            page.emulate_media(media="screen")
        assert page.title() == "<i>Q1</i> $5 & $6" and page.locator("b, i").count() == 0
        assert set(NAMES) <= set(page.locator("#table-regret tbody th[scope=row]").all_text_contents())


def test_names_stay_text_in_every_file(awkward):
    report, folder = awkward
    for path in folder.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path
    shown = MarkdownIt("js-default", {"html": True}).render((folder / "tables/regret.md").read_text(encoding="utf-8"))
    assert all(f">{html.escape(text.one_line(name))}</td>" in shown for name in NAMES)
    latex = (folder / "tables/regret.tex").read_text(encoding="utf-8")
    assert r"{{[}red{]}50\% \& \#1} &" in latex and r"{\$\textbackslash{}frac\{a\$} &" in latex
    drawn = (folder / "figures/accuracy.svg").read_text(encoding="utf-8")
    assert "<!-- _a|b*c* -->" in drawn and r"<!-- $\frac{a$ -->" in drawn
    assert "<b>" not in report._repr_html_()


@given(st.text(r"a1 .\`*_[]()<>|~&;#!+-=:$", min_size=1).filter(str.strip))
@example("1. a")
@example("---")
def test_markdown_shows_any_text_as_it_is(words):
    shown = MarkdownIt("js-default", {"html": True}).render(text.markdown(words))
    assert shown == f"<p>{html.escape(words.strip())}</p>\n"


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_terminal_table_fits_and_keeps_the_regret(awkward, encoding):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    terminal.show(awkward[0], Console(file=file, width=80))
    file.seek(0)
    table, _, verdict = file.read().partition(awkward[0].verdict.headline)
    assert "Regret" in table and "[red]50% & #1" in table and "plain mean" in verdict
    assert max(map(len, table.splitlines()[2:])) <= 80


def test_plots_draw_on_the_given_axes_with_one_colour_per_name(report):
    colours = {}
    for name in PLOTS:
        ax = Figure().subplots()
        assert getattr(report, name)(ax) is ax and ax.has_data() and ax.get_title("left")
        if legend := ax.get_legend():
            for label, handle in zip(legend.get_texts(), legend.legend_handles, strict=True):
                colour = handle.get_color() if hasattr(handle, "get_color") else handle.get_facecolor()
                colours.setdefault(label.get_text(), set()).add(to_hex(colour))
    named = [colours[name] for name in ("ml-poly", "mean", "high", "low", "operator")]
    assert all(len(found) == 1 for found in named) and len(set.union(*named)) == 5


def test_the_regret_figure_ends_at_the_tables_regret(report):
    ends = [line.get_ydata()[-1] for line in report.plot_regret(Figure().subplots()).lines[1:4]]
    np.testing.assert_allclose(ends, report.regret["regret"][:3])


def test_the_worst_week_holds_the_worst_days(daily):
    table = daily(400, a=(1, 1), b=(-1, 1))
    table.loc[300:327, "y"] += 9
    ax = fc.evaluate(table, "mean").plot_worst_week(Figure().subplots())
    assert ax.lines[0].get_xdata()[0] == table["ds"][300]


def test_a_figure_that_does_not_apply_says_why(awkward):
    with pytest.raises(fc.InputError, match="same lead"):
        awkward[0].plot_leads()


def test_a_thinned_line_keeps_its_spikes():
    values = np.sin(np.arange(100_001) / 50)
    values[[777, 55_555, 60_000]] = 9, -9, np.nan
    kept = thinned(values)
    assert len(kept) < 1300 and {0, 777, 55_555, 100_000} <= set(kept)
