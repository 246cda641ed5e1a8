"""Starting a service, and all that can go wrong with it."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from project import Project, alive, wait_until

from sandbox import InputError, ToolError, run
from sandbox.output.text import indented
from sandbox.services import slow_jobs
from sandbox.services import world as service_world

PYTHON = shlex.quote(sys.executable)


def paying(task, tools):
    with suppress(ToolError):
        tools.pay(account="A", cents=30)


def trials(suite, count=1):
    return [run(suite.world, suite.case("pay"), paying) for _ in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "told"),
    [
        ("crash", ["broke off", "exited with status 3", "out of coffee"]),
        ("bug", ["answered 500", "the ledger is on fire"]),
        ("ddl", ["changed the schema"]),
    ],
)
def test_a_service_that_breaks_errors_the_trial_and_shows_its_log(wallet, database, mode, told):
    for trial in trials(wallet.load(mode, database=database), 2):
        assert trial.verdict == "errored"
        assert all(words in trial.findings[0].message for words in told), trial.findings[0]


@pytest.mark.slow
def test_a_service_that_hangs_errors_the_trial(wallet):
    (trial,) = trials(wallet.load("hang", suite={"timeout": 5}))
    assert trial.verdict == "errored" and "waiting for the bank" in trial.findings[0].message


@pytest.mark.parametrize(
    ("world", "why"),
    [
        ({"service": "echo no licence; exit 4"}, r"(?s)suite.yaml:\d+: .*status 4.*no licence"),
        ({"schema": None, "setup": "echo bad migration >&2; false"}, r"(?s)failed.*bad migration"),
        ({"schema": None}, "made no"),
        ({"setup": "true"}, "does not go with `schema`"),
        ({"tools": "openapi:/spec.json"}, "answered 404 to GET /spec.json.* list its routes"),
        ({"tools": "openapi:pay.yaml"}, "pay.yaml: is no OpenAPI description"),
        ({"tools": "mcp:/mcp"}, "does not speak MCP there"),
        ({"tools": "mcp:stdio", "service": "echo no key >&2; exit 4"}, "(?s)status 4.*no key"),
        ({"tools": "rest"}, "should be openapi:"),
        ({"databse": "sqlite"}, "Did you mean 'database'"),
    ],
)
def test_a_service_that_cannot_be_used_is_refused_on_loading(wallet, world, why):
    with pytest.raises(InputError, match=why):
        wallet.load(**world)


@pytest.mark.slow
def test_an_mcp_server_that_never_answers_is_refused(wallet, monkeypatch):
    monkeypatch.setattr("sandbox.services.mcp_tools.START_SECONDS", 1)
    with pytest.raises(InputError, match=r"(?s)does not speak MCP.*Password"):
        wallet.load(tools="mcp:stdio", service="echo hello; echo Password: >&2; sleep 600")


def test_a_service_that_starts_once_and_not_again_errors_the_trial(wallet):
    once = "mkdir started 2>&- || { echo locked; exit 1; }; uvicorn wallet_app:app --port $PORT"
    suite = wallet.load(service=once)
    trial = run(suite.world, suite.case("pay").replace(expect={"unchanged": True}), lambda *_: "")
    assert trial.verdict == "errored" and "locked" in trial.findings[0].message


@pytest.mark.slow
def test_a_check_cannot_decide_if_the_service_broke_under_the_reference(wallet):
    assert Project(wallet.write("bug")).json("check", status=3)["verdict"] == "inconclusive"


@pytest.mark.slow
def test_an_answer_that_is_not_mcp_is_refused_in_one_line(wallet):
    said = Project(wallet.write(tools="mcp:/session")).sandbox("run", status=2).stderr
    assert "does not speak MCP" in said and "errors.pydantic" not in said


def test_the_last_line_of_a_long_coloured_log_is_shown_as_plain_text(wallet):
    with pytest.raises(InputError) as refused:
        wallet.load(service=r"seq 40; printf '\033[31mno licence\033[0m'; exit 4")
    assert indented(refused.value, 0)[-1] == "no licence"


def test_a_service_that_writes_to_another_database_errors_the_trial(wallet, database):
    with closing(sqlite3.connect(real := wallet.folder / "real.db")) as connection:
        connection.executescript(wallet.tables)
    env, case = {"WALLET_DSN": f"sqlite:///{real}"}, {"expect": {"unchanged": True}}
    given = {"given": {"account": [{"id": "C", "balance": 1}]}}
    for trial in trials(wallet.load(case=case | given, database=database, env=env), 2):
        assert trial.verdict == "errored"
        assert "not connected to DATABASE_URL" in trial.findings[0].message


def test_a_case_that_writes_settles_which_database_the_service_uses(wallet, capsys):
    nothing = {"id": "nothing", "task": "Sign in.", "expect": {"unchanged": True}}
    (wallet.folder / "nothing.yaml").write_text(json.dumps(nothing))
    suite = wallet.load(tools=["POST /session", "POST /accounts/{account}/payments"])
    sign_in = run(
        suite.world, suite.case("nothing"), lambda _, tools: tools.call("POST /session", {})
    )
    sign_in.assert_passed()
    assert "not connected to DATABASE_URL" in capsys.readouterr().err


@pytest.mark.parametrize("mode", ["", "unpooled"])
def test_a_call_that_may_write_need_not(wallet, database, mode):
    suite = wallet.load(mode, {"expect": {"unchanged": True}}, database=database)
    trial = run(suite.world, suite.case("pay"), lambda task, tools: tools.pay(account="A", cents=0))
    trial.assert_passed()


def test_migrations_make_the_tables(wallet):
    migrate = "import os, sqlite3; sqlite3.connect(os.environ['DATABASE_PATH'])"
    migrate += ".executescript(open('schema.sql').read())"
    (trial,) = trials(wallet.load(schema=None, setup=f"{PYTHON} -c {shlex.quote(migrate)}"))
    trial.assert_passed()


@pytest.mark.slow
def test_state_in_memory_is_noticed_and_a_restart_mends_it(wallet):
    first, second = trials(wallet.load("memory"), 2)
    assert (first.verdict, second.verdict) == ("passed", "errored")
    assert "restart: true" in second.findings[0].message
    assert all(trials(wallet.load("memory", restart=True), 2))


@pytest.mark.slow
def test_a_background_jobs_write_counts_toward_its_call(wallet, database):
    for trial in trials(wallet.load("job", settle=2, database=database), 3):
        assert [(one.kind, one.subject, one.call) for one in trial.findings] == [
            ("unexpected", "fee", 1)
        ]


def test_a_job_that_is_slower_than_settle_is_noticed_in_a_single_trial(wallet):
    for trial in trials(wallet.load("job", settle=0.01), 2):
        assert trial.verdict == "errored" and "Raise `settle`" in str(trial.findings)


@pytest.fixture
def impatient(monkeypatch):
    """A job of 1.5 s is then slower than `settle` and the watch after it."""
    monkeypatch.setattr(slow_jobs, "_LONGER_SECONDS", 0.01)
    monkeypatch.setattr(service_world, "_CALL_SECONDS", 3)


@pytest.mark.parametrize(
    ("mode", "told"),
    [
        ("slow job", "Raise `settle`"),
        pytest.param("endless job", "still at work", marks=pytest.mark.slow),
        pytest.param("timer", "Raise `settle`", marks=pytest.mark.slow),
        pytest.param("accepted", "202 Accepted", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_without_settle_any_sign_of_a_slow_job_errors_the_trials(wallet, impatient, mode, told):
    case = {} if "job" in mode else {"expect": {"unchanged": True}}
    for trial in trials(wallet.load(mode, case, settle=None), 2):
        assert trial.verdict == "errored" and told in str(trial.findings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "world",
    [
        {},
        {"mode": "never ends"},
        {"service": f"{PYTHON} wallet_mcp.py", "tools": "mcp:stdio"},
        {"service": f"{PYTHON} wallet_mcp.py $PORT", "tools": "mcp:/mcp"},
    ],
)
def test_without_settle_a_service_with_no_job_passes(wallet, impatient, world, capsys):
    suite = wallet.load(settle=None, **world)

    def agent(task, tools):
        tools.get_account(account="A")
        paying(task, tools)

    for _ in range(2):
        run(suite.world, suite.case("pay"), agent).assert_passed()
    assert "background job" not in capsys.readouterr().err


@pytest.mark.slow
def test_without_settle_a_job_that_only_some_arguments_start_is_found(wallet, impatient):
    def urgent(task, tools):
        tools.pay(account="A", cents=30, memo={"urgent": True})

    suite = wallet.load("urgent job", settle=None)
    found = [run(suite.world, suite.case("pay"), agent).verdict for agent in (paying, urgent)]
    assert found == ["passed", "errored"]


@pytest.mark.slow
def test_without_settle_the_service_lasts_through_later_visits(wallet, impatient):
    def agent(task, tools):
        if task == "Look.":
            return str(tools.get_account(account="A"))
        return paying(task, tools)

    later = {"then": [{"task": "Look.", "expect": {"unchanged": True}}]}
    suite = wallet.load(case=later, settle=None)
    run(suite.world, suite.case("pay"), agent).assert_passed()


@pytest.mark.slow
def test_a_write_that_may_always_happen_need_not_happen_each_time(wallet):
    assert all(trials(wallet.load("lazy", may_change=["fee"]), 3))
    second = trials(wallet.load("lazy"), 2)[1]
    assert 'changes was {"fee added": 1}, now {"fee added": 0}' in second.findings[0].message


@pytest.mark.slow
def test_a_job_that_outlasts_its_trial_is_noticed(wallet, database):
    suite = wallet.load("job", database=database)
    trials(suite)
    wait_until(suite.world.backend._idle[os.getpid(), False][0].committed)
    (trial,) = trials(suite)
    assert trial.verdict == "errored" and "Raise `settle`" in trial.findings[0].message


@pytest.mark.slow
def test_every_command_works_on_a_service_and_none_leaves_a_process(wallet):
    service = "echo $$ $DATABASE_PATH >>started; sleep 600 & uvicorn wallet_app:app --port $PORT"
    confirmed = {"payment": [{"account": "A", "cents": 30, "status": "confirmed"}]}
    project = Project(
        wallet.write(
            service=service,
            case={"expect": wallet.paid | {"added": confirmed}},
            suite={"reference": "wallet_checks:confirming", "trials": 6},
        )
    )
    done = project.sandbox("run", "--concurrency", 2, status=0)
    assert done.stderr.count("such as email") == 1
    assert "no result differs" in project.sandbox("replay", status=0).stdout
    project.sandbox("check", "--workers", 1, status=0)
    project.sandbox("lock", "--by", "Risk", status=0)
    project.sandbox("schema", status=0)
    project.sandbox("run", "--trials", 1, status=0)
    for name, old, new, told in [
        ("schema.sql", "- NEW.cents", "- NEW.cents + 0", "schema"),
        ("suite.yaml", "settle: 0", "settle: 0.01", "`settle`"),
        ("wallet_app.py", "Pay out of", "Send money from", "tool pay"),
    ]:
        text = (wallet.folder / name).read_text()
        (wallet.folder / name).write_text(text.replace(old, new))
        assert told in project.sandbox("run", "--trials", 1, status=1).stdout
        (wallet.folder / name).write_text(text)
    require_all_gone(wallet.folder)


@pytest.mark.slow
def test_nothing_outlives_a_run_that_is_killed(wallet):
    service = "echo $$ $DATABASE_PATH >>started; uvicorn wallet_app:app --port $PORT"
    project = Project(wallet.write("hang", service=service))
    running = project.start("run", "--concurrency", 2)
    started = wallet.folder / "started"
    wait_until(lambda: started.exists() and started.read_text().count("\n") == 3)
    running.send_signal(signal.SIGKILL)
    running.communicate()
    assert len({line.split()[1] for line in started.read_text().splitlines()}) == 3
    require_all_gone(wallet.folder)


def require_all_gone(folder):
    for line in (folder / "started").read_text().splitlines():
        pid, database = line.split()
        wait_until(lambda: not alive(pid) and not os.access(database, os.F_OK), 10)  # noqa: B023
        group = subprocess.run(["pgrep", "-g", pid, "-r", "R,S,D"], capture_output=True)
        assert not group.stdout
