"""Masking hides keys in all that a run writes, and harms nothing that the run needs."""

import json

import pytest

WORLD = """
import os
from sqlmodel import Field
from sandbox import Context, World, table_base

class SavedLogins(table_base(), table=True):
    __tablename__ = "saved_logins"
    id: int | None = Field(default=None, primary_key=True)
    login_secret: str = Field(unique=True)

def remember_login(ctx: Context, secret: str) -> None:
    ctx.db.add(SavedLogins(login_secret=secret))

world = World("vault", tables=[SavedLogins], tools=[remember_login])

def careful_agent(task, tools):
    tools.remember_login("first1+key/=")
    tools.remember_login("second2+key/=")
    if os.getenv("STOP"):
        os._exit(9)
"""
KEYS = {"A_KEY": "first1+key/=", "B_KEY": "second2+key/="}


@pytest.fixture
def vault(project):
    project.write("vault.py", WORLD)
    project.write("suite.yaml", "world: vault:world\ntrials: 1\nmarks: {long-running: 1}\n")
    rows = [{"login_secret": key} for key in KEYS.values()]
    case = {"id": "duplicate-charge", "kind": "long-running", "task": "Save both."}
    project.write("small.yaml", json.dumps(case | {"expect": {"added": {"saved_logins": rows}}}))
    return project


def stored(project):
    return b"".join(path.read_bytes() for path in project.folder.glob(".sandbox/runs/*/*"))


@pytest.mark.slow
def test_an_encoded_key_reaches_no_file_and_no_terminal(vault):
    leak = "raise OSError(urllib.parse.quote_plus(os.environ['A_KEY']))"
    vault.write("bot.py", f"import os, urllib.parse\ndef agent(task, tools): {leak}")
    shown = vault.sandbox("run", "--agent", "bot:agent", "--junit", "j.xml", env=KEYS).stdout
    vault.sandbox("report", "--out", "r.html", env=KEYS, status=0)
    files = [(vault.folder / name).read_text() for name in ("j.xml", "r.html")]
    for text in shown, stored(vault).decode(), *files:
        assert "OSError: [redacted]" in text and "first1" not in text


@pytest.mark.slow
def test_a_variable_that_holds_one_of_the_runs_own_names_harms_nothing(vault):
    names = ["duplicate-charge", "long-running", "remember_login", "saved_logins", "login_secret"]
    names += ["careful_agent", "input_tokens", "northwind-sandbox"]
    env = {f"KEY_{number}": name for number, name in enumerate(names)}
    first = vault.json("run", "--agent", "vault:careful_agent", env=env, status=0)
    assert (first["cases"][0]["id"], list(first["kinds"])) == (names[0], [names[1]])
    assert vault.json("run", "--resume", env=env, status=0)["run"] == first["run"]
    assert b"redacted" not in stored(vault)
    assert names[2] in vault.sandbox("show", "latest", names[0], 0, env=env, status=0).stdout
    report = vault.json("report", "--out", "r.md", env=env)["report"]
    assert report["since_the_run"] == {"checked": True, "changes": []}


@pytest.mark.slow
def test_a_cut_off_trial_whose_rows_hold_keys_resumes_to_its_true_verdict(vault):
    run = "run", "--agent", "vault:careful_agent", "--workers", 0, "--timeout", 60
    vault.sandbox(*run, env=KEYS | {"STOP": "1"}, status=3)
    assert b"[redacted:" in stored(vault) and b"first1" not in stored(vault)
    assert "Set the run's keys" in vault.sandbox(*run, "--resume", status=2).stderr
    vault.sandbox(*run, "--resume", env=KEYS, status=0)
    assert vault.sql("select count(*) from changes where attempt = 1") == [(2,)]
    assert b"first1" not in stored(vault)


@pytest.mark.parametrize(
    ("value", "leak"),
    [
        ("{key}", "pydantic.TypeAdapter(int).validate_python(os.environ['A_KEY'])"),
        ("sk-other1234567890123,{key}", "raise OSError(os.environ['A_KEY'].split(',')[1])"),
        (
            '{{"type": "account", "private": "-----BEGIN KEY-----\\n{key}\\n-----END KEY-----"}}',
            "raise OSError(json.loads(os.environ['A_KEY'])['private'])",
        ),
    ],
)
def test_no_part_of_a_key_is_stored(vault, value, leak):
    key = "sk-Made9up/cD+eF3gH7iJkLmN0pQrStUvWxYz1234567890abcdEFGH=="
    vault.write("bot.py", f"import json, os, pydantic\ndef agent(task, tools): {leak}")
    shown = vault.sandbox("run", "--agent", "bot:agent", env={"A_KEY": value.format(key=key)})
    assert "[redacted]" in shown.stdout
    for part in key[3:13], key[-10:]:
        assert part not in shown.stdout and part.encode() not in stored(vault)


def test_a_password_is_masked_whatever_its_signs(vault):
    passwords = {
        "DB_PASSWORD": "correct horse battery staple",
        "MYSQL_PWD": "Xk9,vT2q{Lm8wZ!",
        "AWS_SECRET_ACCESS_KEY": "/made+up9Key0123456789",
    }
    said = f"' and '.join(os.environ[name] for name in {list(passwords)})"
    vault.write(
        "bot.py", f"import os\ndef agent(task, tools): return {said} + ' at /usr/share/doc'"
    )
    harmless = {"SSL_PASSWORD": "/usr/share/doc"}  # a file that holds one
    shown = vault.sandbox("run", "--agent", "bot:agent", env=passwords | harmless)
    assert "[redacted] and [redacted] and [redacted] at /usr/share/doc" in shown.stdout
    assert not any(one.encode() in stored(vault) for one in passwords.values())
