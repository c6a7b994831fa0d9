"""The command line, and tables as people save them."""

import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPRegressor
from support import OWN_CASES, ROOT

from pyrulex import InputError
from pyrulex.cli import main
from pyrulex.data.table_file import read_table

VOTES, TABLE = OWN_CASES / "votes.json", OWN_CASES / "votes.csv"
TREE = ROOT / "tests" / "files" / "tree_v1.json"
CLEAN = "colour,size,wet,weight\nred,3,true,0.9\nNA,1,false,-1.25\n?,2,false,1e3\n"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return run


def program(*arguments, **options):
    command = [sys.executable, "-m", "pyrulex", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_from_a_model_to_predictions_and_a_report(run, tmp_path):
    rules, table = tmp_path / "rules.json", OWN_CASES / "tic_tac_toe.csv"
    model = OWN_CASES / "tic_tac_toe.keras"
    code, out, _ = run(
        "extract", model, table, "--target", "x_wins", "--encoder", "one-hot", "-o", rules
    )
    assert code == 0
    assert "yes on 8,251" in out
    assert out.endswith("Accuracy on 958 rows: the model 100.0%, the rules 100.0%.\n")
    labels = pd.read_csv(table).x_wins.tolist()
    assert run("predict", rules, table)[1].split() == ["prediction", *labels]
    assert [line.split()[-1] for line in run("explain", rules, table)[1].splitlines()] == labels
    assert run("export", rules, "--format", "sql")[1].startswith("CASE")
    assert run("export", rules, "-o", tmp_path / "report.html") == (0, "", "")
    assert "Exact rules" in (tmp_path / "report.html").read_text()


def test_a_threshold_network_with_its_table(run, tmp_path):
    _, out, _ = run(
        "extract", VOTES, TABLE, "--target", "party", "--verify", "-o", tmp_path / "r.json"
    )
    assert "the model 100.0%" in out
    assert "pyeda agrees" in out
    header, *rows = csv.reader(io.StringIO(run("predict", tmp_path / "r.json", TABLE)[1]))
    assert header == ["republican"]
    assert [row == ["True"] for row in rows] == (pd.read_csv(TABLE).party == "republican").tolist()


@pytest.mark.filterwarnings("ignore")
def test_a_pickle_needs_its_flag(run, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    pd.to_pickle(
        MLPRegressor(solver="lbfgs", random_state=0).fit(table, table.a), tmp_path / "m.pkl"
    )
    table.assign(y=table.a).to_csv(tmp_path / "t.csv")
    arguments = [
        "extract",
        tmp_path / "m.pkl",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--max-rules",
        4,
    ]
    assert "--allow-pickle" in run(*arguments)[2]
    assert "R² on 200 rows: the model 1.000, the rules 0.8" in run(*arguments, "--allow-pickle")[1]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["extract", "nothing.json"], 2, "no such file"),
        (["extract", VOTES, "--constraint", "crime &"], 2, "ends too early"),
        (["extract", VOTES, "--max-nodes", 5], 3, "more than 5 nodes"),
        (["extract", VOTES, TABLE, "--target", "nope"], 2, "target column"),
        (["extract", VOTES, "-o", VOTES], 2, "is an input"),
        (["extract", VOTES, "--method", "magic"], 2, "invalid choice"),
        (["predict", VOTES, TABLE], 2, "not a result"),
        (["predict", TREE, TABLE], 2, "lack the column"),
    ],
)
def test_errors_take_one_line(arguments, code, words):
    done = program(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1)
    assert words in done.stderr


@pytest.mark.parametrize(
    ("file", "query", "answer"),
    [
        (VOTES, "network(Net), extract_bdd(Net, D), bdd_count(D, republican, N).", "N = 20493"),
        (
            TREE.with_name("diagram_v1.json"),
            "diagram(D), bdd_rule(D, ripe, R).",
            "[colour=red, size>=2]",
        ),
    ],
)
def test_repl(file, query, answer):
    done = program("repl", file, input=f"{query}\n")
    assert answer in done.stdout
    assert "<diagram: " in done.stdout


def test_importing_stays_light():
    heavy = "{'keras', 'numba', 'pandas', 'pyswip', 'scipy', 'sklearn'}"
    code = f"import pyrulex.cli, sys; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1e3", "1.000,0"),
        CLEAN.replace("1e3", '"1,000.0"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "Fruit, 2027\n\n" + CLEAN,
        "sep=;\nFruit;;;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n"),
        "".join(f"{k or ''},{line}\n" for k, line in enumerate(CLEAN.splitlines())),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    ],
)
def test_saved_forms_read_as_the_clean_one(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv").to_dict("list") == {
        "colour": ["red", "NA", "?"],
        "size": [3, 1, 2],
        "wet": [True, False, False],
        "weight": [0.9, -1.25, 1000],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3\n4,5\n", "line 3"),
        (b"a,a\n1,2\n", "twice"),
        (b"a;b\n1,234;2\n", "decimals or thousands"),
        ("a,b\nHöhe,1\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_bad_tables_name_the_cause(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv")


def test_letter_case_and_a_missing_header(run, tmp_path):
    (tmp_path / "t.csv").write_text("COLOUR,Size,wet,weight\nRed,3,TRUE,0.9\n")
    assert run("predict", TREE, tmp_path / "t.csv")[1] == "prediction\nripe\n"
    (tmp_path / "t.csv").write_text("1.5,a\n2,b\n3,a\n")
    assert read_table(tmp_path / "t.csv").to_dict("list") == {"x0": [1.5, 2, 3], "x1": list("aba")}


def test_show_limits_the_printed_rules(run):
    code, out, _ = run("extract", VOTES, "--show", 4)
    assert code == 0
    assert 0 < sum(line.startswith("if ") for line in out.splitlines()) <= 4
    assert "more rules" in out
    assert run("extract", VOTES, "--show", 0)[0] == 2
