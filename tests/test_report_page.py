"""The static parts of a report, and its table of rules in a browser."""

import re
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex import InputError, Network, extract_bdd
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.diagram.joined import join_rules

LONG = "a_long_name_" * 6
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        LONG: RANDOM.integers(0, 100, 2000),
        "<b>$": RANDOM.uniform(0, 9, 2000).round(1),
        "shop": RANDOM.choice(["north", "south", "west"], 2000),
    }
)


def price(rows):
    return (rows[LONG] * 3.0 + rows["<b>$"] ** 2 - 90 * (rows.shop == "west")).to_numpy()


def grade(rows):
    return np.array([f"grade {k:.0f}" for k in price(rows) // 80])


def tags(rows):
    return np.c_[rows[LONG] > 50, rows["<b>$"] > 4]


@cache
def result(kind):
    if kind == "exact":
        weights = np.random.default_rng(1).normal(size=(12, 1)).round(2)
        return extract_bdd(Network.from_layers([weights], [[0]]))
    if kind == "proven":
        layers = [np.array([[1.0, -1], [1, 2]]), np.array([[1.0, 0], [0, 1]])], [[0, 0], [0, 0]]
        model = Network.from_layers(*layers, activations=["relu", "softmax"])
        return pyrulex.extract(model, X[[LONG, "<b>$"]].to_numpy(), "proven", max_rules=2)
    model, options = {
        "tree": (grade, {"max_rules": 12}),
        "regression": (price, {"output": "value", "max_rules": 16}),
        "labels": (tags, {"output": "independent", "class_names": ["big", "dear"]}),
        "scorecard": (grade, {"method": "scorecard", "max_conditions": 6}),
    }[kind]
    return pyrulex.extract(model, X, **options)


def shown(page):
    rows = page.locator("#rules tbody tr:visible")
    return rows.evaluate_all("rows => rows.map(row => Number(row.dataset.rule))")


def show_all(page):
    while page.locator("#rules .more").is_visible():
        page.locator("#rules .more").press("Enter")


@pytest.mark.parametrize("kind", ["exact", "proven", "tree", "regression", "labels", "scorecard"])
def test_each_kind_is_named_and_fits_a_phone_and_paper(kind, open_report):
    own = result(kind)
    page = open_report(own.export("html", model="<i>net</i>", data=LONG, target="y & z"), 320)
    names = ["<i>net</i>", LONG, "y & z", date.today().isoformat()]
    assert page.locator(".about dd").all_inner_texts() == names
    assert page.locator("main section").first.locator(".lead").first.inner_text() in str(
        own
    ).replace("\n", " ")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    if kind != "scorecard":
        assert page.locator("#rules td.wide").first.bounding_box()["width"] > 250
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    notebook = own._repr_html_()
    assert "<table" in notebook and not re.search(r"<script|<style|<b>\$| id=", notebook)


def test_default_names_survive_saving(tmp_path):
    result("regression").save(tmp_path / "rules.json")
    about = pyrulex.load(tmp_path / "rules.json").about(data="shops")
    assert (about.model, about.data, about.target) == ("price", "shops", "a number")
    assert result("labels").about().target == "big / dear"
    with pytest.raises(InputError, match="data must be a name"):
        result("tree").export("html", data=X)


def test_tab_passes_every_control_and_keys_sort(open_report):
    page = open_report(result("tree").export("html"))
    page.get_by_label("Search").focus()
    passed = []
    while page.evaluate("!!document.activeElement.closest('#rules')") and len(passed) < 20:
        passed.append(page.locator(":focus").evaluate("own => own.name || own.innerText"))
        page.keyboard.press("Tab")
    headers = ["rule", "then", "conditions", "rows", "agreement"]
    assert passed == ["words", "answer", "feature", "Clear", *headers]
    sizes = [len(rule.conditions) for rule in result("tree").listed_rules()]
    for key, descending in ("Space", True), ("Enter", False):
        page.get_by_role("button", name="conditions").press(key)
        assert [sizes[k] for k in shown(page)] == sorted(sizes, reverse=descending)


def test_filters_see_all_rules_and_survive_back_and_printing(open_report, tmp_path):
    rules = result("exact").listed_rules()
    assert len(rules) > 100
    page = open_report(result("exact").export("html"))
    assert len(shown(page)) == 25
    assert "the answer is “not y0”" in page.locator("#rules").inner_text()
    page.locator("#rules [name=feature]").select_option(label="x1")
    page.get_by_label("Search").press_sequentially("X7, x3")
    page.get_by_role("button", name="conditions").press("Enter")
    before = shown(page)
    (tmp_path / "other.html").write_text("<p>Another page")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    page.locator("#rules th[aria-sort=descending]").wait_for(timeout=5000)
    assert shown(page) == before
    show_all(page)
    names = [set(re.findall(r"x\d+", str(rule))) for rule in rules]
    wanted = {k for k, own in enumerate(names) if own >= {"x1", "x3", "x7"}}
    assert wanted and set(shown(page)) == wanted
    page.emulate_media(media="print")
    assert set(shown(page)) == wanted
    assert "“X7, x3” and “x1”" in page.locator("#rules [role=status]").inner_text()


def test_a_long_table_neither_moves_the_form_nor_fills_a_printout(open_report):
    page = open_report(result("exact").export("html"))
    place = "document.querySelector('#try .fields').offsetTop"
    before = page.evaluate(place)
    signs = np.random.default_rng(1).normal(size=12) > 0  # the row that most rules apply to
    page.locator("#try textarea").fill(",".join(map(str, signs)))
    assert page.locator("#rules .fires").count() > 25
    assert page.evaluate(place) == before
    page.emulate_media(media="print")
    assert len(shown(page)) == 25
    assert "The first 25 are shown" in page.locator("#rules").inner_text()
    # Chromium repeats a table's heading on each page, but not the boxes of buttons in it.
    assert page.locator("#rules th button").first.evaluate("b => b.getClientRects().length") == 0


def test_search_finds_a_test_however_it_is_written(open_report):
    gill = Feature("gill_size", "boolean", (False, True))
    shop = Feature("shop", "category", tuple("abcdef"))
    schema = Schema((Feature("worst area", range=(0, 5000)), gill, shop))
    rules = ['1050 < "worst area" <= 2000', "shop in {a, b}", "gill_size"]
    page = open_report(join_rules(schema, [(rule, "yes") for rule in rules]).export("html"))
    wanted = {
        "shop = b": "{a, b}",
        "shop=a": "{a, b}",
        "Gill size": "gill_size",
        "shop in {a,b}, yes": "{a, b}",
        "worst area > 1050": "1050 <",
        '"worst area"<=2000': "1050 <",
    }
    for words, text in wanted.items():
        page.get_by_label("Search").fill(words)
        (found,) = page.locator("#rules tbody tr:visible").all_text_contents()
        assert text in found


def test_proven_rules_lead_with_real_rows_and_count_no_vast_space():
    own = result("proven")
    headline = f"The rules cover about {own.summary.coverage.unseen.fidelity:.1%} of real rows"
    assert str(own).splitlines()[1].startswith(headline)
    assert f'<p class="lead">{headline}' in own.export("html")
    schema = Schema(tuple(Feature(name, "integer", range=(1, 10**7)) for name in "abc"))
    vast = join_rules(schema, [("a <= 100", "low")])
    assert "Not covered: no rule applies to over 99.9%" in str(vast)
    for text in str(vast), re.sub(r"(?s)<(script|style).*?</\1>", "", vast.export("html")):
        assert not re.search(r"(,\d{3}){3}|[Uu]ndecided", text)


def test_filter_by_answer_and_clear(open_report):
    rules = result("tree").listed_rules()
    page = open_report(result("tree").export("html"))
    page.locator("#rules [name=answer]").select_option(label="grade 1")
    assert shown(page) == [k for k, rule in enumerate(rules) if rule.label == "grade 1"]
    page.locator("#rules .clear").press("Enter")
    assert shown(page) == list(range(len(rules)))


def test_a_cut_list_says_so(monkeypatch):
    count = len(result("exact").listed_rules())
    monkeypatch.setattr("pyrulex.diagram.diagram.MAX_RULES", count)
    assert result("exact").export("html").count("<tr data-rule=") == count
    monkeypatch.setattr("pyrulex.diagram.diagram.MAX_RULES", 100)
    html = result("exact").export("html")
    assert f"of {count} rules, and the search sees only" in html
    assert "still has an exact answer" in html
    assert "is not covered, so it gets no answer" in result("proven").export("html")


def test_a_regression_sorts_by_number_and_states_its_error(open_report, tmp_path):
    tree = result("regression")
    page = open_report(tree.export("html"))
    page.get_by_role("button", name="then").press("Enter")
    values = [rule.label for rule in tree.listed_rules()]
    assert [values[k] for k in shown(page)] == sorted(values) != sorted(values, key=str)
    errors = np.abs(tree.predict(X) - price(X))
    assert tree.report.mean_error == pytest.approx(errors.mean(), rel=0.2)
    assert tree.report.high_error == pytest.approx(np.quantile(errors, 0.95), rel=0.2)
    assert f"{tree.report.mean_error:.3g} on average" in page.locator("#trust").inner_text()
    tree.save(tmp_path / "tree.json")
    assert pyrulex.load(tmp_path / "tree.json").report == tree.report


def test_rules_without_support_are_marked(open_report):
    tree = result("tree").copy()
    evidence = dict(result("tree").current_record.evidence)
    evidence.popitem()
    tree.claim(result("tree").guarantee, evidence)
    page = open_report(tree.export("html"))
    marked = page.locator("#rules tbody tr", has_text="no row supports it")
    wanted = [str(k) for k, rule in enumerate(tree.listed_rules()) if rule.support == 0]
    assert wanted and [row.get_attribute("data-rule") for row in marked.all()] == wanted


def test_a_chart_shows_the_points_of_its_feature(open_report):
    card = pyrulex.extract(price, X, "scorecard", output="value", max_conditions=6)
    page = open_report(card.export("html"))
    assert page.locator("#curves figcaption").first.inner_text() == LONG
    corners = page.locator("#curves polyline").first.get_attribute("points").split()
    (_, start), *_, (_, end) = (map(float, corner.split(",")) for corner in corners)
    assert end < start  # the price rises with it, and y runs downwards
    shop = page.locator("#curves figure", has_text="shop")
    cells = shop.locator(".levels > span").all_inner_texts()
    names = (next(cell for cell in cells if name in cell) for name in ("west", "north"))
    west, north = (float(cells[cells.index(name) + 1]) for name in names)
    assert west - north == pytest.approx(-90, abs=5)
