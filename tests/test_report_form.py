"""The report's form, under real key presses: Python's answer for what is on screen, or none."""

import re
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from pyrulex import InputError, extract, load
from pyrulex.constraints import as_constraint, var
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import OTHER
from pyrulex.diagram.joined import join_rules
from pyrulex.results.export.report.form import form_section
from pyrulex.results.export.report.page import About, document
from pyrulex.results.guarantee import Guarantee
from pyrulex.scorecard.card import Card, CardTerm
from pyrulex.scorecard.scorecard import Scorecard
from pyrulex.tree import AxisRule, Leaf, RuleTree, SetRule

AREAS = ["north", 'so"uth, <b>', "east"]
FIELDS = "#try .needed [data-column]"


@cache
def people():
    random = np.random.default_rng(0)
    columns = {
        "income": random.uniform(0, 2000, 300).round(2),
        "shoe": random.integers(30, 48, 300),
        "age": random.integers(18, 70, 300),
        "area": random.choice(AREAS, 300),
    }
    return pd.DataFrame(columns)


def worth(rows):
    return np.asarray(rows["income"] / 700 - rows["age"] / 30 + (rows["area"] == "north"), float)


def grade(rows):
    return np.array(["low", "mid", "high"])[np.digitize(worth(rows), [0, 1])]


def sign(rows):
    return np.where(worth(rows) > 0.3, "yes", "no")


def tags(rows):
    return np.column_stack([rows["income"] > 1200, worth(rows) > 0.5, rows["age"] > 60])


@cache
def votes():
    """Every row of a few categories, of which those with "a = x" and "b = z" are not valid."""
    return pd.DataFrame(product("xyz", repeat=5), columns=list("abcde"))


def majority(rows):
    return np.where((rows[list("abcde")] == "x").sum(axis=1) >= 2, "for", "against")


@cache
def fitted(kind):
    if kind == "exact":
        valid = "(a = x -> b != z and c != z) and (d = y -> e != x)"
        return extract(majority, votes(), "exact", constraint=valid), votes()
    if kind == "proven":
        from sklearn.neural_network import MLPClassifier

        rows = people()[["income", "shoe", "age"]] / [1000, 40, 40]
        network = MLPClassifier((4,), solver="lbfgs", random_state=0, tol=0.01)
        network.fit(rows, np.where(rows["income"] > rows["age"], "yes", "no"))
        return extract(network, rows, "proven", max_rules=3), rows
    method, model = kind.split()
    size = {"max_conditions": 10} if method == "scorecard" else {"max_rules": 6}
    output = {"worth": "value", "tags": "independent"}.get(model)
    return extract(globals()[model], people(), method, output=output, **size), people()


def enter(page, *texts):
    page.locator(FIELDS).first.focus()
    for text in texts:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type(text)
        page.keyboard.press("Tab")


def paste(page, text):
    page.locator("#try textarea").focus()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


def answer_of(page):
    return page.locator("#try .answer").text_content()


def outcome_of(page):
    return page.locator("#try .outcome").text_content()


def marked(page):
    return page.locator("#try label:has([aria-invalid=true]) span").all_text_contents()


def values(page):
    return [field.input_value() for field in page.locator(FIELDS).all()]


@pytest.fixture
def tree():
    area = Feature("area", "category", ("n", "s"))
    schema = Schema((Feature("income"), Feature("shoe"), Feature("age"), area))
    rich = SetRule(3, [0], AxisRule(2, 60.0, Leaf({0}), Leaf({1})), Leaf({1}))
    return RuleTree.of(AxisRule(0, 1000.0, rich, Leaf({0})), schema, ["low", "high"])


@pytest.fixture
def page(open_report, tree):
    return open_report(tree.export("html"))


KINDS = ["exact", "proven", "distil grade", "distil tags", "distil worth"]


@pytest.mark.parametrize("kind", [*KINDS, "scorecard sign", "scorecard grade", "scorecard worth"])
def test_each_kind_of_result_answers_as_python(open_report, kind):
    result, table = fitted(kind)
    page, rows = open_report(result.export("html")), table.sample(16, random_state=1)
    covered = result.covers(rows)
    assert covered.any()
    assert covered.all() == (kind not in ("exact", "proven"))
    for k, answered in enumerate(covered):
        row = rows.iloc[[k]]
        paste(page, row.to_csv(index=False, header=k % 2 == 0, sep=",\t;"[k % 3]))
        found = answer_of(page)
        if not answered:
            assert found == "No answer"
            assert ("not covered" if kind == "proven" else "violates") in outcome_of(page)
        elif kind.endswith("worth"):
            assert float(found) == result.predict(row)[0]
            assert f"{result.report.mean_error:.3g} on average" in outcome_of(page)
        elif kind.endswith("tags"):
            assert found == result.explain(row).conclusion
        else:
            assert found == result.predict(row)[0]
        if kind.startswith("scorecard"):
            reason, cells = result.explain(row), page.locator("#try td").all_text_contents()
            *points, total = map(float, cells[1::2])
            applying = [term.points for term in reason.terms if term.points]
            assert sorted(points) == sorted([reason.base, *applying])
            assert sum(points) == pytest.approx(total) == reason.total
            assert str(reason).splitlines()[-2] in outcome_of(page)
            shown = re.search(r"(?:total is|lead of) (-?\d+(?:\.\d+)?)", outcome_of(page))
            assert float(shown[1]) == reason.total


def test_an_invalid_row_names_its_clashes_and_the_fewest_changes_that_mend_it(open_report):
    result, table = fitted("exact")
    page, valid = open_report(result.export("html")), table[result.covers(table)]
    for text, clashes in {"xyzxx": 1, "xzzxx": 2, "yyyyx": 1, "xzzyx": 3}.items():
        paste(page, ",".join(text))
        row = dict(zip(table, text, strict=True))
        with pytest.raises(InputError) as error:
            result.predict(row)
        violated = page.locator("#try .reason code").all_text_contents()
        assert len(violated) == clashes and str(error.value).endswith(violated[0])
        changes = dict(re.findall(r"\b(\w) to (\w)\b", outcome_of(page)))
        assert marked(page) == sorted(changes)
        assert result.covers([row | changes]).all()
        assert len(changes) == (valid != pd.Series(row)).sum(axis=1).min()


@pytest.mark.parametrize("kind", ["exact", "distil grade"])
def test_a_row_without_a_listed_rule_gets_a_short_true_reason(open_report, kind):
    result, table = fitted(kind)
    table = table[result.covers(table)]
    indicators = result.indicator_graph() if kind == "exact" else None
    form = form_section(result.flat(), result.guarantee, indicators=indicators)
    page = open_report(document("Rules", About(), [form]))
    rows, answers = Rows(result.schema, result.schema.encode(table)), result.predict(table)
    for k in range(0, len(table), 13):
        paste(page, table.iloc[[k]].to_csv(index=False))
        assert "No listed rule applies" in outcome_of(page)
        text = page.locator("#try .reason code").text_content()
        condition, answer = re.fullmatch("if (.*) then (.*)", text).groups()
        parts = [as_constraint(part).resolve(result.schema) for part in condition.split(" and ")]
        holds = np.array([part.holds(rows) for part in parts])
        assert holds[:, k].all()
        assert set(answers[holds.all(axis=0)]) == {answer}
        if kind == "exact":  # the table has every valid input, and no condition can be dropped
            for spare in range(len(parts)):
                assert len(set(answers[np.delete(holds, spare, 0).all(axis=0)])) == 2


def test_only_a_whole_number_gets_an_answer(page):
    enter(page, "5", "30", "s")
    wanted = {"711.2": "low", " 1e4 ": "high", "-2000": "low", "1000.0000000000001": "high"}
    wanted |= dict.fromkeys(["711,2", "1,500", "1 5", "2k", "1.2.3", "0x10", "1e999"], "No answer")
    for text, answer in wanted.items():
        enter(page, text)
        assert (values(page)[0], answer_of(page)) == (text, answer)
        assert marked(page) == ["income"] * (answer == "No answer")
        assert page.locator("#rules .fires").count() == (answer != "No answer")


def test_only_the_used_fields_are_asked_for_and_none_has_a_default(page):
    assert page.locator("#try .fields span").all_text_contents() == ["income", "age", "area"]
    for texts, lacking in [([], "income, age and area need"), (["2000", "0"], "area needs")]:
        enter(page, *texts)
        assert answer_of(page) == "No answer"
        assert lacking in outcome_of(page)
    enter(page, "2000", "0", "n")
    assert answer_of(page) == "high"


def test_an_invalid_and_an_uncovered_row_get_no_answer(open_report):
    schema = Schema(tuple(Feature(name, "integer", range=(18, 67)) for name in ("age", "shoe")))
    diagram = join_rules(schema, [("age <= 25", "young"), ("age > 60", "old")])
    page = open_report(diagram.export("html"))
    for text, reason in {
        "40": "not covered",
        "68": "change age to 67.",
        "20.5": "whole number",
    }.items():
        enter(page, text)
        assert answer_of(page) == "No answer"
        assert reason in outcome_of(page)
    enter(page, "61")
    assert answer_of(page) == "old"
    paste(page, "61,99")  # no rule tests the shoe, but none speaks of such a one
    assert (answer_of(page), marked(page)) == ("No answer", ["shoe"])
    paste(page, "61,")
    assert (answer_of(page), marked(page)) == ("No answer", ["shoe"])


def test_pasted_rows(page):
    wanted = {
        "2000,41,70,n": "low",
        "2000\t30\tn\r\n": "high",
        '\ufeff"AREA";id;age;income\r\n"s";7;70;2000\r\n"n";8;70;2000': "high",
        "2000,41,70,n,target": "low",
        "1000,5;41;70;s;target": "high",
        "1.000,5\t41\t70\ts": "high",
        "2,000;41;70;s": "low",
        "2,000\t41\t70\ts": "No answer",  # two, or two thousand?
        "2.000;41;70,5;s": "No answer",
        "income,age\n2000,30": "No answer",
        "2000,41,70,west": "No answer",
    }
    for text, answer in wanted.items():
        paste(page, "5,41,30,s")
        assert answer_of(page) == "low"
        paste(page, text)
        assert answer_of(page) == answer, text
    assert marked(page) == ["area"]
    assert "“west” cannot be read as a value of area" in outcome_of(page)


def test_what_cannot_be_read_changes_nothing(page):
    enter(page, "2000", "30", "s")
    ambiguous = "7,2000,41,70,n"  # which number is the spare one?
    for text in "x", "5,30", "\t\t\t", ambiguous, "income,age,area", "income,age,area\n5,30":
        paste(page, text)
        assert (values(page), answer_of(page)) == (["2000", "30", "1"], "high"), text
        assert "The form is unchanged" in page.locator("#try .pasted").text_content()
    row, read = "5\t41\t70\tn", ["5", "70", "0"]
    for text, field, after in ("5\t6", 0, ["2000", "30", "1"]), (row, 0, read), (row, 2, read):
        paste(page, text)
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.press("ControlOrMeta+c")
        enter(page, "2000", "30")
        page.locator(FIELDS).nth(field).press("ControlOrMeta+v")
        assert values(page) == after


def test_a_category_that_is_not_listed_is_marked_until_it_is_changed(open_report):
    schema = Schema((Feature("age"), Feature("state", "category", ("Married", "Single", OTHER))))
    terms = CardTerm((var("state") == "Married",), (5,)), CardTerm((var("age") > 60,), (1,))
    page = open_report(Scorecard(Card((-2,), terms), schema, ["no", "yes"]).export("html"), 320)
    note = page.locator("#try label:has(.doubtful) small")
    paste(page, "30,married")
    brief, box = page.locator("#try .brief"), page.locator("#try textarea")
    assert brief.text_content() == "Answer: no Warning ↓"
    assert brief.bounding_box()["y"] - box.bounding_box()["y"] < 200
    enter(page, "31")
    assert note.all_text_contents() == ["“married” was read as <other>"]
    assert "Did you mean Married?" in outcome_of(page)
    page.keyboard.type("M")
    assert (answer_of(page), note.count()) == ("yes", 0)


def test_the_wheel_and_enter_change_nothing_and_reset_clears(page):
    enter(page, "1000", "30", "s")
    for field in page.locator(FIELDS).all():
        field.focus()
        field.hover()
        page.mouse.wheel(0, -120)
    page.locator(FIELDS).first.press("Enter")
    assert (values(page), answer_of(page)) == (["1000", "30", "1"], "low")
    page.get_by_role("button", name="Reset").press("Space")
    expect(page.locator("#try .answer")).to_have_text("No answer")
    assert values(page) == ["", "", ""]


def test_back_keeps_the_row_and_its_answer(page, tmp_path):
    (tmp_path / "other.html").write_text("<p>Another page")
    for fill, answer in (
        (lambda: enter(page, "2000", "30", "s"), "high"),
        (
            lambda: paste(page, "2000,41,70,n"),
            "low",
        ),
    ):
        fill()
        before = values(page)
        page.goto((tmp_path / "other.html").as_uri())
        page.go_back()
        expect(page.locator("#try .answer")).to_have_text(answer)
        assert values(page) == before


@pytest.mark.parametrize("width", [390, 1280])
def test_the_picture_fits_and_shows_the_path(open_report, width):
    names = [f"a rather long name of the feature number {k}" for k in range(12)]
    root = Leaf({0})
    for k in range(12):
        root = AxisRule(k, 0.5, root, Leaf({k % 2}))
    tree = RuleTree.of(root, Schema.of_numbers(names), ["low", "high"])
    page = open_report(tree.export("html"), width)
    for row, route in ([1] * 12, "1" * 12), ([1] * 10 + [0, 1], "10"):
        paste(page, ",".join(map(str, row)))
        steps = page.locator("#picture li b").all_text_contents()
        assert steps == ["yes" if turn == "1" else "no" for turn in route]
    taken = page.locator("#picture svg:visible rect.taken").all()
    assert [box.get_attribute("data-route") for box in taken] == ["", "1", "10"]
    picture = page.locator("#picture svg:visible")
    assert ("…" in picture.text_content()) == (width == 390)  # a wide page has all of a small tree
    assert picture.bounding_box()["width"] > 0.75 * float(picture.get_attribute("width"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_printed_page_has_the_entered_row(page):
    enter(page, "2000.125", "30", "s")
    page.emulate_media(media="print")
    printed = " ".join(page.locator("#try").inner_text().split())
    assert "income 2000.125 age 30 area s high" in printed


@pytest.mark.parametrize("kind", ["distil worth", "distil tags", "scorecard sign"])
def test_a_value_far_outside_the_data_gets_a_warning_after_loading(open_report, kind, tmp_path):
    result, table = fitted(kind)
    result.save(tmp_path / "saved.json")
    page = open_report(load(tmp_path / "saved.json").export("html"))
    for income, far in (1000, False), (2010, False), (90000, True), (-1, True):
        paste(page, table.iloc[:1].assign(income=income).to_csv(index=False))
        assert answer_of(page) != "No answer"
        span = "income is outside the data (0 to 2000)"  # 0.6 to 1994.42, rounded outward
        assert (span in outcome_of(page)) == far


def test_a_rule_without_support_or_agreement_gets_a_warning(open_report, tree):
    tree.claim(Guarantee("measured", "distil"), {"0": (40, 1.0, 10), "10": (3, 0.0, 1)})
    page = open_report(tree.export("html"))
    for text in "5,30,n", "2000,30,s", "2000,30,n", "2000,70,n":
        paste(page, text)
        income, age, area = text.split(",")
        rule = tree.explain({"income": float(income), "shoe": 0, "age": float(age), "area": area})
        assert ("no row supports it" in outcome_of(page)) == (rule.support == 0)
        assert ("often disagrees" in outcome_of(page)) == (text == "2000,30,s")
        assert (rule.support == 0) == (income == "2000" and area == "n")


def test_two_forms_on_a_page_keep_apart(open_report, tree):
    forms = [form_section(tree.flat(), tree.guarantee, prefix=name) for name in ("other-", "")]
    page = open_report(document("Rules", About(), forms))
    enter(page, "2000", "30", "s")
    assert page.locator(".answer").all_text_contents() == ["No answer", "high"]
