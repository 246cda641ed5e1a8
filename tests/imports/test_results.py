import json

import pytest
from openpyxl import Workbook

from sandbox.core.records import Mismatch
from sandbox.store.runs import Store

CLEAN = "case,trial,passed\na,0,true\na,1,false\nb,0,true\nb,1,true\n"
ROUTED = "case,expected,actual\n1,fraud,refund\n2,Fraud, FRAUD\n3,fraud,\n4,refund,refund\n"


def counts(report):
    return {
        case["id"]: (case["trials"]["passed"], case["trials"]["total"]) for case in report["cases"]
    }


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_only_the_prompt_that_misses_no_unauthorised_report_passes(here, shared):
    def imported(name):
        path = shared / "triage" / f"{name}.csv"
        report = here.json("import", "results", path, "--mark", "92%", "--harm", "unauthorised")
        return report["verdict"], report["trials"]["passed"], report["harms"][0]["went"]

    assert imported("v3") == ("fail", 910, {"general": 2, "refund": 1})
    assert imported("v4") == ("fail", 940, {"refund": 16, "general": 2})
    change = here.json("compare", status=1)
    assert (len(change["fixed"]), len(change["broken"])) == (45, 15)
    assert imported("v5") == ("pass", 956, {})


def test_the_airline_outcomes_give_the_published_figures(here, shared):
    report = here.json("import", "results", shared / "airline" / "outcomes.csv")
    assert [round(p, 3) for p in report["pass_hat_k"].values()] == [0.42, 0.273, 0.22, 0.2]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("r.csv", CLEAN.encode()),
        ("r.csv", CLEAN.replace(",", "\t").encode("utf-16")),
        (
            "r.csv",
            "\ufeffMarch\r\n\r\nCase;TRIAL;Passed\r\na;1,0;YES\r\n;;\r\na;2,0;0,0\r\nb;1;1\r\nb;2;WAHR".encode(),
        ),
        ("r.csv", b"passed,case\npass,a\nFail,a\nok,b\ny,b\n"),
        ("r.csv", b"case,trial,passed\na,0,1\na,1,0\nb,2,1\nb,3,1\n"),
        ("r.csv", b"case,trial,passed\na,7,1\na,42,0\nb,7,1\nb,42,1\n"),
        (
            "r.jsonl",
            b'{"Case":"a","passed":true}\n\n{"case":"a","passed":0}\n'
            + b'{"case":"b","passed":1.0}\n' * 2,
        ),
        (
            "r.json",
            json.dumps(
                [{"id": c, "pass": p} for c, p in zip("aabb", [1, 0, 1, 1], strict=True)], indent=1
            ).encode(),
        ),
    ],
)
def test_untidy_files_give_the_same_result(here, name, data):
    assert counts(here.json("import", "results", here.write(name, data))) == {
        "a": (1, 2),
        "b": (2, 2),
    }


def test_a_workbook(here):
    rows = [["March"], [], [None, "Case", "Passed"], [None, 12.0, True], [None, 12, False]]
    workbook("one.xlsx", Results=rows, Empty=[])
    workbook("two.xlsx", Results=rows, Notes=[["draft"]])
    assert "Results, Notes. Choose one with --sheet" in here.refusal(
        "import", "results", "two.xlsx"
    )
    assert "as a workbook" in here.refusal("import", "results", here.write("bad.xlsx", CLEAN))
    assert counts(here.json("import", "results", "one.xlsx")) == {"12": (1, 2)}
    assert counts(here.json("import", "results", "two.xlsx", "--sheet", "Results")) == {
        "12": (1, 2)
    }


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("case,passed\na,maybe\n", [], "r.csv:2: passed: 'maybe' is not a verdict"),
        ("case,passed\na,0.5\n", [], "'0.5' is not a verdict"),
        ("case,passed\n,1\n", [], "r.csv:2: case: '' is empty"),
        ("case,passed\n", [], "has no rows"),
        ("case,score\na,1\n", [], "--passed-column"),
        (CLEAN + "a,1,true\n", [], "r.csv:6: trial 1 of a is repeated from line 3"),
        (ROUTED + "4,fraud,fraud\n", [], "but 'refund' on line 5"),
        ("case,expected,actual\na,,\n", [], "nothing can be right"),
        ("case;expected;actual\na;1.234;1234\n", [], "could be 1.234 or 1234"),
        (CLEAN, ["--case-column", "cas"], "Did you mean 'case'"),
        (CLEAN, ["--mark", "92"], "should be a rate"),
        (CLEAN, ["--mark", "happy=1"], "unknown kind 'happy'"),
        (ROUTED, ["--harm", "fruad"], "Did you mean 'fraud'"),
    ],
)
def test_bad_input_is_named_and_nothing_is_stored(here, text, options, cause):
    assert cause in here.refusal("import", "results", here.write("r.csv", text), *options)


@pytest.mark.parametrize(
    "rest", ["b,0,1\nb,1,\nb,2,1\n", "b,0,1\nb,1,error\nb,2,1\n", "b,0,1\nb,2,1\n"]
)
def test_a_trial_with_no_verdict_is_counted_and_is_no_pass(here, rest):
    path = here.write("r.csv", f"case,trial,passed\na,0,1\na,1,1\na,2,1\n{rest}")
    assert counts(here.json("import", "results", path, status=3))["b"] == (2, 3)


def test_a_wrong_answer_and_an_error_are_told_by_their_fields(here):
    text = "case,passed,expected,actual\na,no,fraud,refund\nb,error,fraud,\n"
    here.sandbox("import", "results", here.write("r.csv", text), status=1)
    run = Store().find()
    (wrong,), (error,) = (run.record(result).findings for result in run.attempts())
    assert wrong.mismatches == (Mismatch("answer", "refund", "fraud"),)
    assert error.owner == run.attempts()[1].error_owner == "trace"


def test_a_harm_fails_a_run_that_meets_its_mark(here):
    words = "import", "results", here.write("r.csv", ROUTED), "--mark", "50%"
    here.sandbox(*words, status=0)
    here.sandbox(*words, "--harm", "fraud=2", status=0)
    (harm,) = here.json(*words, "--harm", "FRAUD", status=1)["harms"]
    assert (harm["missed"], harm["trials"], harm["went"]) == (2, 3, {"refund": 1, "nowhere": 1})


def test_kinds_have_their_own_marks_and_columns_any_name(here):
    path = here.write("r.csv", "Ticket,Group,OK?\na,Edge,1\nb,edge,0\nc,happy,1\n")
    words = (
        "import",
        "results",
        path,
        "--case-column=ticket",
        "--kind-column=group",
        "--passed-column=ok?",
    )
    here.sandbox(*words, status=1)
    here.sandbox(*words, "--mark", "edge=50%", status=0)
    here.sandbox(*words, "--mark", "60%", status=1)
    here.sandbox(*words, "--mark", "50%", "--harm", "edge", status=1)


def test_amounts_are_compared_as_numbers_and_codes_as_text(here):
    path = here.write(
        "r.csv",
        "case;expected;actual\na;130,00;130\nb;1.300,5;1300,50\nc;130;130,01\nd;7;007\ne;100;1\n",
    )
    passed = {id for id, (n, _) in counts(here.json("import", "results", path)).items() if n}
    assert passed == {"a", "b"}


def test_every_report_says_that_no_state_was_verified(shop):
    settings = (shop.folder / "suite.yaml").read_text()
    shop.write("suite.yaml", settings + "overall: 0.5\nstages: [{name: pilot}]\n")
    for _ in range(3):
        report = shop.json(
            "import", "results", shop.write("r.csv", CLEAN), "--suite", ".", status=0
        )
    assert (report["state_verified"], report["rollout"]["earned"]) == (False, None)
    assert report["breach_bound"] is None
    assert {gate["name"]: gate["holds"] for gate in report["gates"]}["floor"] is None
    for words in ["latest"], ["latest", "--cases"], ["latest", "a"], ["latest", "a", 1]:
        assert "no state was verified" in shop.sandbox("show", *words).stdout
        assert '"state_verified": false' in shop.sandbox("show", *words, "--json").stdout
    assert "no state was verified" in shop.sandbox("compare").stdout
    assert shop.json("compare")["after"]["state_verified"] is False
    assert shop.sql("SELECT DISTINCT passed, failed FROM runs") == [(3, 1)]


@pytest.mark.parametrize("pair", ["130.50,1.305E+02", "caf\u00e9,Cafe\u0301", "a b,a\u00a0 b"])
def test_one_answer_in_two_spellings_passes(here, pair):
    here.sandbox(
        "import", "results", here.write("r.csv", f"case,expected,actual\na,{pair}"), status=0
    )
