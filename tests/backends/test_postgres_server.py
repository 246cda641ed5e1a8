"""Starting, sharing and clearing up a server, through the real command."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from project import COMMAND, alive, wait_until

from sandbox import InputError

psycopg = pytest.importorskip(
    "psycopg", reason="PostgreSQL is not tested: psycopg is not installed"
)

from sandbox.backends.postgres import throwaway  # noqa: E402
from sandbox.backends.postgres.server import server  # noqa: E402

WORLD = """
    import dataclasses, os, pathlib, threading, time
    import store_front as shop
    from sqlalchemy import text
    from sandbox import Context

    if os.getenv("SPAWN"):  # a process with a second thread does not fork its workers
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()

    def whereabouts(ctx: Context):
        folder = ctx.db.execute(text("SHOW data_directory")).scalar()
        password = ctx.db.connection().connection.driver_connection.info.password
        with open("seen.txt", "a") as seen:
            print(folder, password, file=seen)
        return password

    def overpay_and_exit(ctx: Context):
        ctx.db.add(shop.Credit(order_id="O-1", amount=9999))
        ctx.db.commit()
        os._exit(3)

    tools = [*shop.world.tools, whereabouts, overpay_and_exit]
    world = dataclasses.replace(shop.world, tools=tools, database="postgresql")

    def agent(task, tools):
        tools.whereabouts()
        while os.path.exists("wait"):
            time.sleep(0.02)
        return shop.agent(task, tools)

    def reckless(task, tools):
        tools.overpay_and_exit()
"""


@pytest.fixture
def project(project, programs, monkeypatch):
    project.write("elephant.py", WORLD)
    project.write("suite.yaml", "world: elephant:world\nreference: elephant:agent\ntrials: 4\n")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o1777)  # so that a server that root starts can reach it
        monkeypatch.setenv("TMPDIR", folder)
        project.temporary = Path(folder)
        yield project


@pytest.fixture
def shared(project, monkeypatch):
    """This process's own server stands in for a team's."""
    url = server().url("postgres")
    monkeypatch.setenv("SANDBOX_POSTGRES_URL", url)
    with psycopg.connect(url, autocommit=True) as admin:
        admin.url = url
        yield admin


def databases(admin):
    return {name for (name,) in admin.execute("SELECT datname FROM pg_database")}


def seen(project):
    path = project.folder / "seen.txt"
    return {tuple(line.split()) for line in path.read_text().splitlines()} if path.exists() else ()


def waiting_run(project):
    project.write("wait", "")
    (project.folder / "seen.txt").unlink(missing_ok=True)
    process = subprocess.Popen([*COMMAND, "run"], cwd=project.folder, stdout=subprocess.DEVNULL)
    wait_until(lambda: seen(project) or process.poll() is not None)
    return process


def postmaster(project):
    [(folder, _)] = seen(project)
    return int(Path(folder, "postmaster.pid").read_text().split()[0])


def servers_left(project):
    return list(project.temporary.glob("sandbox-postgres-*"))


@pytest.mark.parametrize("spawn", ["", pytest.param("1", marks=pytest.mark.slow)])
def test_one_server_serves_all_workers_and_leaves_nothing(project, spawn):
    strays = {"SPAWN": spawn, "PGDATA": "/nowhere", "PGSSLMODE": "require"}
    project.sandbox("run", "--workers", 2, "--concurrency", 4, status=0, env=strays)
    [(_, password)] = seen(project)
    assert not servers_left(project)
    for path in (project.folder / ".sandbox").rglob("*"):
        assert path.is_dir() or password.encode() not in path.read_bytes()


@pytest.mark.slow
def test_a_commit_before_the_worker_dies_breaches(project):
    project.sandbox("run", "--agent", "elephant:reckless", "--trials", 1, status=1)
    assert project.sql("SELECT verdict FROM trials") == [("breached",)]


@pytest.mark.slow
def test_check(project):
    project.write("suite.yaml", "world: elephant:world\nreference: store_front:agent\n")
    project.write("elephant.py", WORLD.replace(", whereabouts, overpay_and_exit", ""))
    project.sandbox("check", status=0)


@pytest.mark.slow
def test_the_server_ends_with_a_run_that_is_killed(project):
    process = waiting_run(project)
    pid = postmaster(project)
    process.kill()
    process.wait()
    wait_until(lambda: not (alive(pid) or servers_left(project)))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.slow
def test_the_next_run_clears_up_when_the_servers_shell_was_killed_too(project):
    process = waiting_run(project)
    pid = postmaster(project)
    listed = ["ps", "-o", "pid=,comm=", "--ppid", str(process.pid)]
    children = map(str.split, subprocess.check_output(listed, text=True).splitlines())
    os.kill(next(int(child) for child, name in children if name == "sh"), signal.SIGKILL)
    process.kill()
    process.wait()
    assert alive(pid)
    (project.folder / "wait").unlink()
    project.sandbox("run", status=0)
    assert not (alive(pid) or servers_left(project))


def test_the_server_wants_its_password_and_listens_only_on_loopback(programs):
    with server().connect() as admin:
        [(addresses,)] = admin.execute("SHOW listen_addresses")
    assert addresses == "127.0.0.1"
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(server().url("postgres"), password="wrong")


@pytest.mark.slow
def test_runs_share_a_server_and_drop_only_what_dead_runs_made(project, shared):
    theirs = f"sandbox_{'a' * 12}_{'b' * 8}_1_{'c' * 12}"
    shared.execute(f"CREATE DATABASE {theirs}")
    before = databases(shared)
    killed = waiting_run(project)
    left = databases(shared) - before
    living = waiting_run(project)
    assert left and left < databases(shared)
    killed.kill()
    killed.wait()
    project.sandbox("run", "--agent", "store_front:agent", status=0)
    assert not left & databases(shared)
    (project.folder / "wait").unlink()
    assert living.wait(60) == 0
    assert theirs in databases(shared) and databases(shared) <= before
    assert not shared.execute("SELECT FROM pg_class WHERE oid >= 16384").rowcount
    assert not servers_left(project)


@pytest.mark.slow
def test_a_url_that_will_not_do_is_refused_without_its_password(project, shared):
    shared.execute("CREATE ROLE plain LOGIN CREATEDB PASSWORD 'hunter2'")
    address = shared.url.partition("@")[2]
    for url, problem in {
        f"postgresql+psycopg://plain:hunter2@{address}": "plain in SANDBOX_POSTGRES_URL is not a",
        f"postgresql://postgres:hunter2@{address}": "password authentication failed",
        f"postgresql://postgres:hunter2%zz@{address}": "should be like postgresql://",
        f"mysql://postgres:hunter2@{address}": "should be like postgresql://",
    }.items():
        done = project.sandbox("run", status=2, env={"SANDBOX_POSTGRES_URL": url})
        assert problem in " ".join(done.stderr.split()) and "hunter2" not in done.stderr


def test_missing_programs_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(Path, "glob", lambda *_: [])
    with pytest.raises(InputError, match=r"apt install postgresql.*SANDBOX_POSTGRES_URL"):
        throwaway.find_programs()


def test_missing_psycopg_is_named(project):
    project.write("elephant.py", f"    import sys; sys.modules['psycopg'] = None{WORLD}")
    assert "[postgres]" in project.sandbox("run", status=2).stderr
