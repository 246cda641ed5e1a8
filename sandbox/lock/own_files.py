"""Telling a project's data from sandbox's own files: cases, settings and what commands write."""

import re
from pathlib import Path

from sandbox.suite.cases import is_for_another_program
from sandbox.suite.find import SUITE_FILES
from sandbox.suite.suite import Suite

_LOOKED_AT = 1_000
_REPORT = re.compile(
    r"## \S+ May this agent ship\?|<!doctype html>.*<title>Evidence report: |<\?xml.*<testsuites ",
    re.DOTALL,
)
_KEY = re.compile(r'^ +"(\w+)": ', re.MULTILINE)
# The first three keys of each command's JSON.
_FIRST_KEYS = {
    *("run verdict stopped_early", "run started suite", "run failures unsettled"),
    *("run trials differences", "run trials reviewed", "id kind trials", "attempts case trial"),
    *("verdict suite lock", "verdict suite agent", "suite verdict trials", "case path suite"),
    *("verdict before run", "verdict cheapest run", "verdict cheapest runs"),
    *("suite cases trials_a_case", "rows columns empty_lines", "rubric digest model"),
}


def is_own_file(path: Path, suite: Suite) -> bool:
    if path.suffix.lower() in (".yaml", ".yml") and path.is_relative_to(suite.folder.resolve()):
        return path.name in SUITE_FILES or not is_for_another_program(path, suite.world)
    with path.open(encoding="utf-8", errors="replace") as file:
        start = file.read(_LOOKED_AT)
    first_keys = " ".join(_KEY.findall(start)[:3])
    # A file that output is redirected to is still empty while the command runs.
    return not start or first_keys in _FIRST_KEYS or bool(_REPORT.match(start))
