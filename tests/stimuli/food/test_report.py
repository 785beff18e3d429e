import json
import re
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.stimuli.food.support import GROUPED_HEADER, read_report_text


def test_reports_escape_user_text_and_pass_axe(cli, browser):
    names = ["=1+1", "<script>alert(1)</script>", "$x_$", "抹茶", "e", "f"]
    rows = "".join(
        f"{name},<b>{index % 2},A,{index + 1},%,0,0,1,0,0\n{name},,Sodium,{7 - index},%,,,,,\n"
        for index, name in enumerate(names)
    )
    cli.write_file("f.csv", GROUPED_HEADER + rows)
    cli.write_file(
        "p.csv", "food,salty\n" + "".join(f"{name},{index}\n" for index, name in enumerate(names))
    )
    cli.run_command("foods", "f.csv", "--sweep", "--panel", "p.csv", "--out", "out")
    recipes = cli.write_file(
        "r.csv", "dish,ingredient\n" + "".join(f"{index},{index}\n" for index in names)
    )
    cli.run_command("targets", recipes, "--foods", "out", "--out", "t.csv", "--compare", "p.csv")
    assert "\n'=1+1," in Path("t.csv").read_text(encoding="utf-8")
    results = json.loads(Path("t_report/results.json").read_bytes())
    assert results["comparison"][0]["rho"] == pytest.approx(-1)
    page = browser.new_page(viewport={"width": 320, "height": 640})
    for directory, figure_count in {"out": 4, "t_report": 3}.items():
        page.goto(Path(directory, "report.html").resolve().as_uri())
        assert page.locator("figure").count() == figure_count
        assert page.locator("script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        assert Axe().run(page).response["violations"] == []
    page.close()


def test_report_does_not_describe_user_table_as_computed(cli):
    foods = cli.write_file(
        "panel.csv", "food,sweet,bitter,sour,salty,spicy\na,9,0,0,0,0\nb,0,0,7,1,0\n"
    )
    cli.run_command("targets", "--span", 2, "--foods", foods, "--out", "t.csv")
    report = read_report_text("t_report/report.html")
    assert not re.search("equation 1|composition tables|sums to 1|model-labelled|measured", report)
