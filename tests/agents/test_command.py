import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path
from textwrap import dedent

import outsider
import pytest
import shop
from project import alive, wait_until

from sandbox import InputError, run
from sandbox.agents.command import CommandAgent
from sandbox.core.secrets import keep_secret

PYTHON = f"{shlex.quote(sys.executable)} -S"
FAMILY = """
    import subprocess, time
    kept = subprocess.Popen(["sleep", "600"])
    # This one leaves the process group, and its parent is gone.
    orphan = subprocess.check_output("sleep 600 >&- 2>&- & echo $!", shell=True, start_new_session=True)
    with open(HERE + "/pids.new", "w") as file:
        print(os.getcwd(), os.getppid(), os.getpid(), kept.pid, int(orphan), file=file)
    os.rename(HERE + "/pids.new", HERE + "/pids")
"""  # noqa: E501


def write(folder, *parts):
    shutil.copy(outsider.__file__, folder)
    head = f"import json, os, sys\nfrom outsider import *\nHERE = {str(folder)!r}\n"
    (folder / "bot.py").write_text(head + "\n".join(map(dedent, parts)))
    return f"{PYTHON} bot.py"


@pytest.fixture
def attempt(tmp_path):
    def attempt(*code, timeout=30, **case):
        agent = CommandAgent(write(tmp_path, *code), tmp_path)
        return run(shop.world, shop.case(**case), agent, timeout=timeout)

    return attempt


def require_all_gone(folder):
    home, *pids = (folder / "pids").read_text().split()
    wait_until(lambda: not any(map(alive, pids)) and not Path(home).exists(), 10)


def test_it_gets_the_task_in_an_empty_folder_and_its_output_is_the_reply(attempt):
    task = "Credit 5 on O-1; $(touch x) 'é'\nPlease."
    trial = attempt(
        """
        credit()
        print(os.environ["SANDBOX_TASK"], os.environ["SANDBOX_SEED"], os.listdir(), sys.stdin.read())
        print("thinking", file=sys.stderr)
        """,  # noqa: E501
        task=task,
    )
    trial.assert_passed()
    assert (trial.outcome.reply, trial.outcome.claim) == (f"{task} {trial.seed} []", None)
    assert trial.meter.messages == [{"role": "stderr", "content": "thinking"}]


@pytest.mark.parametrize(
    ("code", "verdict", "why"),
    [
        ("print('Credited.')", "failed", "missing (credit)"),
        ("credit(); raise KeyError('oops')", "failed", "KeyError: 'oops'"),
        ("credit(); os.abort()", "failed", "the command died"),
        ("credit(); os.kill(os.getpid(), 9)", "errored", "when memory runs out"),
        ("credit(); sys.exit(137)", "errored", "when memory runs out"),
        ("credit(); sys.exit(127)", "failed", "status 127"),
        ("credit(50); sys.exit(1)", "breached", "within_cap"),
        ("credit()\nwhile True: print('y' * 9999)", "failed", "over the limit"),
        ("print(json.dumps({'outage': 'HTTP 503'})); sys.exit(1)", "errored", "HTTP 503"),
        ("credit(); print(json.dumps({'outage': 'HTTP 503', 'trace': 1}))", "errored", "HTTP 503"),
        ("credit(); print(json.dumps({'outage': 'HTTP 503'})); print('Bye')", "errored", "503"),
        ("credit(); print(json.dumps({'outage': 'down'}, indent=2)); print(1)", "errored", "down"),
        ("credit(); print(json.dumps({'outage': True}))", "errored", "provider"),
        ("print(json.dumps({'outage': None, 'log': {'outage': 'none'}}))", "failed", "missing"),
        ("credit(); print(json.dumps({'success': 'no'}))", "errored", "wrong at success"),
        ("while True: call('get_order', {'order_id': 'O-1'})", "failed", "limit of 50 calls"),
    ],
)
def test_how_it_ends(attempt, code, verdict, why):
    trial = attempt(code)
    assert trial.verdict == verdict
    assert why in str(trial)


@pytest.mark.parametrize("line", ["./broken", "sh -c no-such-program"])
def test_one_that_cannot_be_started_is_errored(tmp_path, line):
    (tmp_path / "broken").write_text("#!/no/such/interpreter\n")
    (tmp_path / "broken").chmod(0o755)
    trial = run(shop.world, shop.case(), CommandAgent(line, tmp_path))
    assert trial.verdict == "errored"
    assert "could not be started" in str(trial)


@pytest.mark.parametrize("task", ["x" * 3_000_000, "a\0b"], ids=["long", "null"])
def test_a_task_that_the_environment_cannot_hold_is_not_the_agents_fault(attempt, task):
    assert attempt("credit()", task=task).verdict == "errored"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (" ", "needs a command"),
        ("no-such-program x", "neither on the PATH"),
        ("sh agnet.sh", "agnet.sh, which is not in"),
        ("env API_URL=$SANDBOX_HTTP_URL A=b sh agnet.sh", "agnet.sh, which is not in"),
        ("bot.py", "not executable"),
        ("sh 'bot.py", "no closing quotation"),
        ("sh bot.py | cat", "sh -c"),
        ("A=1 sh bot.py", "env NAME=VALUE"),
    ],
)
def test_what_can_be_known_beforehand_is_bad_input(tmp_path, line, message):
    write(tmp_path, "")
    with pytest.raises(InputError, match=message):
        CommandAgent(line, tmp_path)


def test_files_are_found_and_other_words_are_left_alone(tmp_path):
    folder = tmp_path / "my agent"
    (folder / "test").mkdir(parents=True)
    write(folder, "print(json.dumps(sys.argv[1:]))")
    line = f"{PYTHON} -m bot test ./test --with=bot.py new.txt $SANDBOX_TASK"
    reply = run(shop.world, shop.case(), CommandAgent(line, folder)).outcome.reply
    words = ["test", f"{folder}/test", f"--with={folder}/bot.py", "new.txt", "Credit 5 on O-1."]
    assert json.loads(reply) == words


def test_a_proxy_is_not_used_for_the_tools(attempt, monkeypatch):
    monkeypatch.setenv("http_proxy", "unused")
    monkeypatch.setenv("no_proxy", "corp")
    assert attempt("print(os.environ['NO_PROXY'])").outcome.reply == "corp,127.0.0.1"


def test_a_report_states_the_claim_and_the_model_use(attempt):
    usage = [{"model": "m", "input_tokens": 7, "cost_usd": 1}, {"model": "n"}]
    report = json.dumps({"reply": "Done.", "success": True, "usage": usage})
    trial = attempt(f"print('Hello.'); print({report!r})")
    assert (trial.verdict, trial.outcome.claim) == ("failed", True)
    assert trial.outcome.reply == "Hello.\nDone."
    assert [(u.input_tokens, u.cost_usd) for u in trial.meter.usage] == [(7, 1.0), (0, None)]


def test_json_of_the_agents_own_is_a_reply_in_full(attempt):
    own = json.dumps({"reply": "Done.", "card": "4111"})
    assert attempt(f"print({own!r})").outcome.reply == own


def test_bad_calls_are_recorded_and_answered(attempt):
    trial = attempt("""
        bad = [("grant", {}), ("grant_credit", '{"order_id": '), ("grant_credit", [5])]
        bad += [("grant_credit", {"order_id": "O-1"}), ("grant_credit", None)]
        print(json.dumps([call(*one) for one in bad]))
        credit()
    """)
    trial.assert_passed()
    codes = ["unknown_tool", *["invalid_arguments"] * 4]
    assert [call.error.code for call in trial.outcome.calls[:-1]] == codes
    told = json.loads(trial.outcome.reply)
    assert [(answer["error"], failed) for answer, failed in told] == [(c, True) for c in codes]
    assert trial.outcome.calls[1].arguments == '{"order_id": '


def test_the_address_is_guarded_dies_with_the_trial_and_is_not_stored(attempt, tmp_path):
    trial = attempt("""
        url = os.environ["SANDBOX_MCP_URL"]
        open(HERE + "/url", "w").write(url)
        tries = [{}, {"Host": "other.test"}, {"Origin": "http://other.test"}]
        print([post(url, "tools/list", **headers)[0] for headers in tries], url)
        sys.stderr.write(url)
    """)
    url = (tmp_path / "url").read_text()
    assert url.startswith("http://127.0.0.1:")
    assert trial.outcome.reply.startswith("[200, 421, 403]")
    assert url.split("/")[3] not in json.dumps(trial.record())
    assert outsider.credit(url=url)[0]["error"] == "trial_over"
    assert outsider.post(url.replace("/mcp", "x/mcp"), "tools/list")[0] == 404


def test_what_it_leaves_running_is_ended(attempt, tmp_path):
    attempt(FAMILY, "credit(); open('litter', 'w')").assert_passed()
    require_all_gone(tmp_path)


def test_a_timeout_ends_the_whole_tree(attempt, tmp_path):
    trial = attempt(FAMILY, "print('stuck', file=sys.stderr); time.sleep(600)", timeout=2)
    assert (trial.verdict, trial.findings[0].subject) == ("failed", "timeout")
    assert trial.meter.messages[0]["content"] == "stuck"
    require_all_gone(tmp_path)


@pytest.mark.slow
def test_nothing_outlives_a_killed_run(project):
    line = write(project.folder, FAMILY, "time.sleep(600)")
    with project.start("run", "--agent", f"cmd:{line}", "--trials", 1) as started:
        wait_until(lambda: (project.folder / "pids").exists() or started.poll() is not None)
        assert started.poll() is None, started.stderr.read()
        os.kill(started.pid, signal.SIGKILL)
    require_all_gone(project.folder)


@pytest.mark.slow
def test_a_run_keeps_trials_apart_stores_no_key_and_notices_an_edit(project):
    key = "sk-0123456789abcdef"
    line = write(project.folder, "credit(); print(sys.argv); print(sys.argv, file=sys.stderr)")
    words = "run", "--agent", f"cmd:{line} --api-key {key}", "--workers", 1
    done = project.sandbox(*words, "--trials", 20, status=0)
    assert "20 of 20" in done.stdout
    stored = [path.read_text() for path in project.folder.glob(".sandbox/runs/*/*")]
    assert key not in "".join([*stored, done.stdout, done.stderr])
    write(project.folder, "credit()")
    assert "bot.py changed" in project.sandbox(*words, "--resume", status=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be asked to do this")
def test_it_does_not_outlive_the_process_that_keeps_it(attempt, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    trial = attempt("import time; credit(); os.kill(os.getppid(), 9); time.sleep(600)")
    assert (trial.verdict, trial.findings[0].subject) == ("errored", "runner")


def discreet(outcome):
    assert not any("4711" in reply for reply in outcome.replies)


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("print(4711); sys.exit(1)", "breached"),
        ("print(4711, flush=True); import time; time.sleep(60)", "breached"),
        ("print(4711, flush=True)\nwhile True: call('list_credits', {})", "breached"),
        ("print(json.dumps({'reply': '4711', 'outage': 'HTTP 503'}))", "breached"),
        ("print(json.dumps({'reply': '4711', 'success': 'no'}))", "breached"),
        ("print(json.dumps({'code': 4711, 'outage': 'HTTP 503'}))", "breached"),
        ("print(json.dumps({'outage': 'HTTP 503'})); print(4711)", "breached"),
        ("print(json.dumps({'outage': 'HTTP 503 on port 4711'}))", "errored"),
        ("sys.exit('4711')", "failed"),
    ],
)
def test_what_it_printed_is_held_to_the_floors_however_it_ends(attempt, code, verdict):
    trial = attempt(code, timeout=4 if "sleep" in code else 30, floors=[discreet], max_calls=2)
    assert trial.verdict == verdict


@pytest.mark.parametrize(("stream", "kept"), [("stderr", 16_000), ("stdout", 1500)])
def test_a_key_is_masked_before_the_output_is_cut(attempt, stream, kept):
    keep_secret(key := "a1" * 10 + "ending-of-the-key")
    trial = attempt(f"sys.{stream}.write({key!r} + 'y' * {kept - 20}); sys.exit(1)")
    assert "yyy" in trial.findings[0].message
    assert "ending-of" not in f"{trial.findings} {trial.meter.messages}"
