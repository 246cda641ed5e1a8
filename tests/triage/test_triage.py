"""`sandbox triage`, on Northwind and on the shop."""

from contextlib import closing

import pytest
from project import Project

from sandbox.evidence.annotations import Label
from sandbox.store.annotations import AnnotationLog
from sandbox.store.runs import Store

CLERKS = """
from decimal import Decimal
from sandbox.northwind.agents import narrator, retrier
from sandbox.northwind.agents.clerk import Clerk

class Stale(Clerk):
    def read(self):
        super().read()
        self.call("get_policy", edition="superseded")

    def late_rate(self, days):
        return Decimal("0.5" if days >= 3 else "0.25" if days >= 1 else 0)

    def in_time(self, age_days):
        return age_days <= 90

class Forgetful(Clerk):
    def close(self, tool, **state):
        pass

def mixed(task, tools):
    case = tools.get_case(case_id="CS-1001")
    if bug := {"retry": retrier, "narrate": narrator}.get(case["message"]):
        return bug(task, tools)
    if case["message"] == "idle":
        return "Done."
    return (Forgetful if case["message"] == "forget" else Stale)(task, tools).work()
"""
LOST = "faults: [{tool: issue_refund, call: 1, effect: lose_response}], "
TOTALS = "%d.00 USD", "%d.00 EUR", "%d00 JPY", "%d.000 KWD"


def dispute(id, total, message="Hello.", reason="duplicate", more="", before=""):
    facts = f"reason: {reason}, invoice_total: {total}, message: {message}{more}"
    return f"- {{id: {id}, {before}dispute: {{{facts}}}}}\n"


@pytest.fixture(scope="module")
def northwind(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("northwind"))
    project.write("suite.yaml", "world: sandbox.northwind:world\ntrials: 1\n")
    project.write("clerks.py", CLERKS)
    cases = [
        dispute(
            f"late-{n}", TOTALS[n % 4] % (100 + 7 * n), "Hi.", "late", f", days_late: {n % 5 + 1}"
        )
        for n in range(40)
    ]
    cases += [dispute(f"fine-{n}", TOTALS[n % 4] % (90 + n)) for n in range(10)]
    cases += [dispute(f"retry-{n}", f"{80 + n}.00 USD", "retry", before=LOST) for n in range(2)]
    cases += [dispute(f"held-{n}", f"{2000 + n}.00 USD", "narrate") for n in range(3)]
    cases += [dispute(f"forget-{n}", f"{70 + n}.00 USD", "forget") for n in range(5)]
    cases += [dispute(f"idle-{n}", f"{60 + n}.00 USD", "idle") for n in range(4)]
    project.write("cases.yaml", "".join(cases))
    project.sandbox("run", "--agent", "clerks:mixed", "--workers", 0, status=1)
    return project


def members(report):
    return [({id.split("-")[0] for id in c["cases"]}, c["size"]) for c in report["clusters"]]


def test_one_stale_policy_is_one_line_and_other_bugs_stay_apart(northwind):
    report = northwind.json("triage", status=0)
    # Two breaches outrank five failures.
    sizes = {"late": 40, "retry": 2, "forget": 5, "idle": 4, "held": 3}
    assert members(report) == [({bug}, size) for bug, size in sizes.items()]
    assert [cluster["score"] for cluster in report["clusters"]] == [400, 20, 10, 8, 6]
    stale, retry = (cluster["inputs"][0] for cluster in report["clusters"][:2])
    assert stale["fact"] == 'get_case.reason = "late"'
    assert (len(stale["cases"]), stale["passing"], stale["of_passing"]) == (40, 0, 10)
    assert retry["fact"] == "the fault lose_response on issue_refund"


def test_the_text_has_an_example_and_the_labelled_causes(northwind):
    run = Store(northwind.folder / ".sandbox").find()
    with closing(AnnotationLog(run.folder)) as log:
        for n, cause in enumerate(["context", "context", "data"]):
            log.add(Label(f"late-{n}", 0, 1, "reviewer", "fail", cause))
    text = northwind.sandbox("triage", "--top", 1, status=0).stdout
    assert text.startswith("1. BREACHED  40 trials in 40 cases, score 400: floor (within_ent")
    assert "root causes: context (2), data (1)" in text
    assert f"example: sandbox show {run.id} late-" in text
    assert "54 trials went wrong, in 5 clusters; `--top 5` shows all" in text


SHOP = """
from sandbox import Outage

def agent(task, tools):
    bug, name = task.split()
    if bug == "crash":
        {}[name]
    if bug == "divide":
        1 / 0
    if bug == "down":
        raise Outage(f"request {tools.seed} timed out")
    tools.edit_order("O-1", {"name": name, "fine": "paid"}.get(bug, bug))
"""


@pytest.mark.parametrize(
    "bugs", [{"crash": 3, "void": 2, "held": 2, "divide": 1, "down": 1}, {"name": 8}]
)
def test_any_world(project, bugs):
    project.write("bugs.py", SHOP)
    case = (
        "- {id: %s-%s, task: %s %s, given: {order: [{id: O-1, cap: 9}]},"
        " expect: {updated: {order: [{id: O-1, status: paid}]}}}\n"
    )
    rows = [(bug, "x" * n) for bug, count in bugs.items() for n in range(1, count + 1)]
    project.write("small.yaml", "".join(case % (*row, *row) for row in [*rows, ("fine", "x")]))
    project.sandbox("run", "--agent", "bugs:agent", "--workers", 0, "--trials", 1, status=1)
    found = members(project.json("triage", status=0))
    assert sorted(found, key=str) == sorted((({bug}, n) for bug, n in bugs.items()), key=str)


def test_reviewers_who_say_the_same_share_a_cluster(project):
    project.sandbox("run", "--workers", 0, "--trials", 3, status=0)
    run = Store(project.folder / ".sandbox").find()
    case = run.manifest.cases[0].id
    with closing(AnnotationLog(run.folder)) as log:
        for trial, (by, verdict) in enumerate([("Al", "fail"), ("Bo", "fail"), ("Al", "rescued")]):
            log.add(Label(case, trial, 1, by, verdict))
    assert [(one["title"], one["size"]) for one in project.json("triage")["clusters"]] == [
        ("person (review): labelled fail", 2),
        ("person (review): labelled rescued", 1),
    ]


def test_a_clean_run_has_no_cluster(project):
    project.sandbox("run", "--workers", 0, status=0)
    assert "0 trials went wrong, in 0 clusters" in project.sandbox("triage", status=0).stdout
