"""What an agent prints reaches standard error whole, and without its keys."""

import subprocess
import sys

import pytest

KEY, LOADED = "sk-fake0123456789abcdefFAKE", "fake-loaded-9876543210"
AGENT = f"""
import ctypes, logging, os, sys, time, store_front

os.environ["LOADED_KEY"] = "{LOADED}"  # as from a .env file, which the parent never reads
KEY = os.environ["MY_API_KEY"]
print("import", KEY)

def noisy(task, tools):
    for name in "MY_API_KEY", "LOADED_KEY":
        key = os.environ[name]
        print("out", key)
        print("err", key, file=sys.stderr)
        logging.warning("log %s", key)
        os.system(f"echo child ${{name}} > /dev/stderr")
        for piece in "pieces ", key[:9], key[9:], "\\n":
            os.write(1, piece.encode())
            time.sleep(0.02)
    os.write(2, f"last {{key}}".encode())
    return store_front.agent(task, tools)

def crashing(task, tools):
    print("before", os.environ["LOADED_KEY"])
    ctypes.string_at(0)

def compiled(task, tools):
    data = b"word\\n" * 40_000
    ctypes.PyDLL(None).write(2, data, len(data))  # which lets no other thread run
    return store_front.agent(task, tools)
"""


def printed(project, agent, status, *options):
    project.write("printing.py", AGENT)
    words = "run", "--agent", agent, "--trials", 1, *options
    done = project.sandbox(*words, env={"MY_API_KEY": KEY}, status=status)
    assert "fake" not in done.stdout + done.stderr
    return done


@pytest.mark.parametrize("workers", [0, 1])
def test_however_it_prints(project, workers):
    lines = printed(project, "printing:noisy", 0, "--workers", workers).stderr.splitlines()
    ways = ["out", "err", "WARNING:root:log", "child", "pieces"]
    assert lines == [f"{way} [redacted]" for way in ["import", *ways, *ways, "last"]]


def test_a_crash_loses_no_line(project):
    assert "before [redacted]" in printed(project, "printing:crashing", 1).stderr


def test_compiled_code_that_prints_much_does_not_hang(project):
    assert printed(project, "printing:compiled", 0).stderr.count("word\n") == 40_000


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_command(project, stream):
    script = f"import os, sys\nprint('has', os.environ['MY_API_KEY'], file=sys.{stream})\nexit(1)"
    project.write("bot.py", script)
    assert "has [redacted]" in printed(project, f"cmd:{sys.executable} bot.py", 1).stdout


AGAIN_AND_AGAIN = """
import os
from sandbox.runner.printed import PrintedOutput
for _ in range(2000):
    with PrintedOutput().captured():
        os.write(2, b"line\\n")
"""


def test_giving_the_streams_back_neither_hangs_nor_loses_a_line():
    done = subprocess.run([sys.executable, "-c", AGAIN_AND_AGAIN], capture_output=True, timeout=60)
    assert done.stderr == b"line\n" * 2000
