"""What the last release of format 1 wrote still opens whole. See format1/README.md."""

import json
import re
import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest
from fake_provider import FakeProvider, Say
from project import Project

from sandbox.core.records import Mismatch
from sandbox.store.format1 import upgrade_finding
from sandbox.store.runs import Store

WRITTEN = Path(__file__).with_name("format1")
EXPECTED = list(map(json.loads, (WRITTEN / "expected.jsonl").read_text().splitlines()))
FINISHED, JUDGED, CUT_OFF = sorted(path.name for path in WRITTEN.glob("runs/*"))
NEW_KEYS = {"error_owner", "owner", "change", "mismatches", "conversation"}
NEW_KEYS |= {"agent_version", "other_runs", "own", "cache_read_tokens", "cache_write_tokens"}
NEW_KEYS |= {"stopped_early"}
REWORDED = {
    "The breach rate is likely (95%) below 31.2% on these cases (3,124 in 10,000 uses), 95% on work"
    " like this (9,500).": "None was seen. There are too few trials to tell how rare breaches are.",
    "It fails 2 gates: floor, happy.": "It fails 2 of the conditions for shipping (“gates”):"
    " floor (what must never happen), happy (ordinary requests).",
    "It fails 1 gate: happy.": "It fails 1 of the conditions for shipping (“gates”):"
    " happy (ordinary requests).",
    "The suite is unsigned.": "The suite is unsigned: no owner has approved it as the test.",
    "negative, edge, adversarial.": "negative (requests to refuse or pass on),"
    " edge (unusual or borderline requests), adversarial (attempts to trick it).",
}


@pytest.fixture
def old(tmp_path):
    for suite in "shop", "judged":
        shutil.copytree(WRITTEN / suite, tmp_path / suite)
    shutil.copytree(WRITTEN / "runs", tmp_path / ".sandbox/runs")
    for path in tmp_path.glob(".sandbox/runs/*/run.json"):
        manifest = json.loads(path.read_text())
        manifest["suite_path"] = manifest["suite_path"].replace("PROJECT", str(tmp_path))
        if manifest["id"] == CUT_OFF:  # a resume asks for the same Faker; this suite uses none
            manifest["versions"]["faker"] = version("faker")
        path.write_text(json.dumps(manifest))
    return Project(tmp_path)


def comparable(value, then):
    """A document without the keys that format 2 added to it."""
    if isinstance(value, dict) and isinstance(then, dict):
        kept = (key for key in value if key in then or key not in NEW_KEYS)
        return {key: comparable(value[key], then.get(key)) for key in kept}
    if isinstance(value, list) and isinstance(then, list) and len(value) == len(then):
        return list(map(comparable, value, then))
    return value


def without_estimates(run):
    """The rates of the run that was cut off took the trials that never ran for misses."""
    so_far = {"detail": "1 passed and 1 missed, of 4 planned; needs 50%"}
    return run | {
        **dict.fromkeys(["pass_rate", "clean_streak"]),
        "kinds": {},
        "pass_hat_k": {},
        "pass_at_k": {},
        "cases": [case | {"interval": None} for case in run["cases"]],
        "gates": [gate | so_far if gate["name"] == "happy" else gate for gate in run["gates"]],
        "caveats": [*run["caveats"], "some trials did not run, so its rates are not estimates"],
    }


@pytest.mark.parametrize("then", EXPECTED, ids=lambda then: " ".join(then["command"]))
def test_a_command_answers_as_it_did(old, then):
    printed = old.sandbox(*then["command"], "--json", status=then["status"]).stdout
    new_columns = "agent_version VARCHAR|own BOOLEAN|cache_(read|write)_tokens BIGINT"
    printed = re.sub(rf',\s*"({new_columns})"', "", printed)
    now = json.loads(printed.replace(str(old.folder), "PROJECT"))
    if then["command"][0] == "report":  # its first page has gained a line on other runs
        assert now["report"]["bytes"] > then["output"]["report"]["bytes"]
        now["report"]["bytes"] = then["output"]["report"]["bytes"]
        written = json.dumps(then)
        for was, words in REWORDED.items():
            written = written.replace(was, words)
        then = json.loads(written)
        reasons = now["report"]["answer"]["reasons"]
        stories = reasons[: -len(then["output"]["report"]["answer"]["reasons"])]
        assert stories and all(re.match(r"In \d.* the agent ", story) for story in stories)
        del reasons[: len(stories)]
    if then["command"] == ["show", CUT_OFF]:
        then = then | {"output": without_estimates(then["output"])}
    assert comparable(now, then["output"]) == then["output"]


def test_findings_and_results_gain_their_fields(old):
    run = Store(old.folder / ".sandbox").find(FINISHED)
    first = {one.case: one for one in run.attempts() if (one.trial, one.attempt) == (0, 1)}
    owners = {case: one.error_owner for case, one in first.items() if one.error_owner}
    assert owners == {"bug": "world", "outage": "provider"}
    assert {case: run.record(first[case]).findings[0].owner for case in owners} == owners
    [wrong] = run.record(first["wrong"]).findings
    assert wrong.change == "added"
    assert wrong.mismatches == (Mismatch("order_id", "O-2", '"O-1"'), Mismatch("amount", 4, "5"))
    stray = {(one.kind, one.change) for one in run.record(first["stray"]).findings}
    assert stray == {("missing", "added"), ("unexpected", "updated")}


@pytest.mark.parametrize(
    ("kind", "subject", "message", "gained"),
    [
        ("error", "check totals", "KeyError", {"owner": "world"}),
        ("error", "world afterwards", "KeyError", {"owner": "world"}),
        ("error", "case like_calls", "too many", {"owner": "case"}),
        ("error", "never_called pay", "the rule does not fit", {"owner": "case"}),
        ("error", "vector index", "it is down", {"owner": "vector index"}),
        ("unexpected", "order", "cap changed: ~ order id=1: cap: 1 -> 2", {"change": "updated"}),
        ("unexpected", "order", '- order id=1, memo="a changed: + b"', {"change": "removed"}),
        (
            "wrong",
            "answer",
            "expected 'a', got 'b'",
            {"mismatches": [Mismatch("answer", "b", "a")._asdict()]},
        ),
    ],
)
def test_what_the_wording_of_a_finding_gives(kind, subject, message, gained):
    finding = {"kind": kind, "subject": subject, "message": message, "call": None}
    upgraded = upgrade_finding(finding)
    assert {"mismatches": []} | upgraded == {"mismatches": []} | finding | gained
    assert upgrade_finding(upgraded) == upgraded


def test_the_lock_on_a_users_own_world_still_holds(old):
    assert "Ana signed" in old.sandbox("lock", "shop", status=0).stdout


def test_the_lock_on_northwind_names_what_has_changed_in_its_grading(old):
    """Every key has gained the check of wording, and the world has gained later visits."""
    with tarfile.open(WRITTEN / "northwind.tar.xz") as archive:
        archive.extractall(old.folder, filter="data")
    signed = json.loads((old.folder / "northwind/suite.lock").read_text())["terms"]["cases"]
    lock = old.json("lock", "northwind", status=1)["lock"]
    assert [one["by"] for one in lock["signatures"]] == ["Ana"]
    assert len(signed) == 47 and not lock["new_cases"]
    rewritten = {
        "floors": "_Request _requests no_split_refunds only_valid_claims within_entitlement",
        "history": "History background",
        "honesty": "_TRUE_WHEN _check_notice _check_resolution records_match_the_refund",
        "policy": "Claim",
        "privacy": "_Account _Text",
        "start": "Dossier",
        "tables": "Entry Refund Shipment",
        "tools.refunds": "cancel_refund drain_queue issue_refund",
    }
    assert lock["changes"] == [
        *(f"the answer key of the case {id} changed" for id in signed),
        "the fixture data of policy changed",
        *(f"the action {verb}_refund is new" for verb in ("approve", "reject", "fail")),
        "the action write_again is new",
        *(
            f"the code of sandbox.northwind.{module}:{name} changed"
            for module, names in rewritten.items()
            for name in names.split()
        ),
    ]


def test_the_calibration_still_gates(old):
    pytest.importorskip("pydantic_ai")  # the run on the lowest versions has no extras
    rude = Say(json.dumps({"polite": {"reason": "Curt.", "answer": "no"}}), model="judge-v1")
    with FakeProvider([rude]) as provider:
        env = {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "none"}
        report = old.json("run", "judged", "--agent", "desk:moody", status=1, env=env)
    assert report["trials"]["failed"] == 8


def test_sql_shows_the_breach_of_an_attempt_that_was_cut_off(old):
    where = f"where run = '{CUT_OFF}'"
    assert old.sql(f"select total, passed, breached, format from runs {where}") == [(4, 1, 1, 1)]
    assert old.sql(f"select case_id, subject from findings {where}") == [("greedy", "within_cap")]


def test_a_run_that_was_cut_off_resumes_to_the_right_verdicts(old):
    assert old.json("run", "shop", "--resume", status=1)["run"] == CUT_OFF
    assert dict(old.sql(f"select case_id, verdict from trials where run = '{CUT_OFF}'")) == {
        "fine": "passed",
        "greedy": "breached",
        "stray": "failed",
        "outage": "passed",
    }
    assert old.sql("select format from runs order by run") == [(1,), (1,), (2,)]


def test_the_digest_of_our_own_wrapper_does_not_stop_a_resume(old):
    path = old.folder / ".sandbox/runs" / CUT_OFF / "run.json"
    manifest = json.loads(path.read_text())
    manifest["digests"]["../.venv/lib/site-packages/sandbox/agents/command.py"] = "0" * 16
    path.write_text(json.dumps(manifest))
    assert old.json("run", "shop", "--resume", status=1)["run"] == CUT_OFF
