"""The report's form, under real key presses: the answer for what is on screen, or none."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pyrulex.bdd.joined import join_rules
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.tree import AxisRule, Leaf, RuleTree

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, tmp_path):
    schema = Schema((Feature("income"), Feature("age"), Feature("area", "category", ("n", "s"))))
    tree = RuleTree.of(AxisRule(0, 1000.0, Leaf({1}), Leaf({0})), schema, ["low", "high"])
    (tmp_path / "report.html").write_text(tree.export("html"), encoding="utf-8")
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        yield page


def enter(page, *texts):
    page.locator("input").first.focus()
    for text in texts:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type(text)
        page.keyboard.press("Tab")


def assert_answer(page, answer):
    expect(page.locator("#answer")).to_have_text(answer)
    expect(page.locator(".fires")).to_have_count(int(answer != "No answer"))


def test_only_a_whole_number_gets_an_answer(page):
    enter(page, "5", "30", "s")
    wanted = {"711.2": "low", " 1e4 ": "high", "-2000": "low", "1000.0000000000001": "high"}
    wanted |= dict.fromkeys(
        ["711,2", "1,500", "1 500", "2k", "1.2.3", "0x10", "1e999"], "No answer"
    )
    for text, answer in wanted.items():
        enter(page, text)
        expect(page.locator("input").first).to_have_value(text)
        assert_answer(page, answer)


def test_an_untouched_field_has_no_value(page):
    for texts, lacking in [([], "income"), (["2000"], "age"), (["2000", "0"], "area")]:
        enter(page, *texts)
        assert_answer(page, "No answer")
        expect(page.locator("#reason")).to_contain_text(f"{lacking} needs")
    enter(page, "2000", "0", "n")
    assert_answer(page, "high")


def test_an_invalid_and_an_undecided_row_get_no_answer(page, tmp_path):
    schema = Schema((Feature("age", "integer", range=(18, 67)),))
    diagram = join_rules(schema, [("age <= 25", "young"), ("age > 60", "old")])
    (tmp_path / "joined.html").write_text(diagram.export("html"), encoding="utf-8")
    page.goto((tmp_path / "joined.html").as_uri())
    for text, reason in {"40": "undecided", "68": "violates", "20.5": "whole number"}.items():
        enter(page, text)
        assert_answer(page, "No answer")
        expect(page.locator("#reason")).to_contain_text(reason)
    enter(page, "61")
    assert_answer(page, "old")


def test_back_shows_no_answer_of_another_row(page, tmp_path):
    enter(page, "2000", "30", "s")
    assert_answer(page, "high")
    (tmp_path / "other.html").write_text("<p>Another page")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    shown = [field.input_value() for field in page.locator("input, select").all()]
    assert shown in (["", "", ""], ["2000", "30", "1"])
    assert_answer(page, "high" if all(shown) else "No answer")
