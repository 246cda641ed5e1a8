"""A run's failures, clustered by what went wrong first, and ranked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sandbox.evidence.results import Result
from sandbox.evidence.summary import Summary
from sandbox.gates.harms import harm_lines
from sandbox.store.runs import Run
from sandbox.triage.inputs import Facts, Shape, input_facts, shapes

SEVERITY = {"breached": 10, "harm": 5, "failed": 2, "errored": 1}
_MOST_CATEGORIES = 5  # a column that is wrong in more ways than this holds data, such as names
_MOST_PASSING_CASES = 1000
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*(?:"|$)|(?<!\w)'[^']*'(?!\w)|[^\s"=()]+|\S""")
_SPECIFIC = re.compile(r"""^["']|[\d@]""")
_ORIGIN = re.compile(r"\w+(?:Error|Exception):?|\S+\.py:\d+")  # which tell crashes apart
_CATEGORY = re.compile(
    r'\w+ is (?:"[a-z_]{1,30}"|true|false|null), expected'
    r"|^expected '\D{1,40}', got (?:'\D{1,40}'|nothing)$"  # an imported answer
)


class Symptom(NamedTuple):
    """What trials must share to be one line."""

    verdict: str
    kind: str
    subject: str
    tool: str = ""
    words: frozenset[str] = frozenset()  # of the message, without its names and numbers


class _Failure(NamedTuple):
    result: Result
    message: str


@dataclass(frozen=True)
class Cluster:
    symptom: Symptom
    message: str  # with "…" where the trials differ
    results: list[Result]
    score: int
    causes: Counter[str]  # as reviewers labelled them
    shapes: list[Shape]

    @property
    def cases(self) -> Counter[str]:
        return Counter(result.case for result in self.results)

    @property
    def example(self) -> Result:
        return min(self.results, key=lambda result: result.calls)


def triage(run: Run, summary: Summary) -> list[Cluster]:
    """The highest score first. Every trial that failed, breached or errored is in one cluster."""
    cases = [case for case in summary.every_case.values() if case.worst]
    grouped: dict[Symptom, list[_Failure]] = defaultdict(list)
    facts: dict[tuple[Symptom, str], Facts] = {}
    for case in cases:
        for result in case.results:
            as_meant = case.plan.must_fail and result.verdict == "failed"
            if result.verdict in SEVERITY and not as_meant:
                details = run.details(result)
                symptom, message = _symptom(result, details)
                grouped[symptom].append(_Failure(result, message))
                if (symptom, result.case) not in facts:
                    facts[symptom, result.case] = input_facts(case.plan, details)
    clean = [c for c in summary.cases.values() if not c.worst and c.tally.passed and grouped]
    clean = clean[:: len(clean) // _MOST_PASSING_CASES + 1]
    passing = Counter(f for c in clean for f in input_facts(c.plan, run.details(c.results[0])))
    harmed = {case for line in harm_lines(summary) for case, n in line.misses.items() if n}

    def severity(result: Result) -> int:
        harm = result.verdict == "failed" and result.case in harmed
        return SEVERITY["harm" if harm else result.verdict]

    def cluster(symptom: Symptom, failures: list[_Failure]) -> Cluster:
        results = [failure.result for failure in failures]
        labels = (summary.labels.get(result.key, ()) for result in results)
        causes = Counter(str(c) for given in labels for c in {one.cause for one in given} if c)
        inputs = {result.case: facts[symptom, result.case] for result in results}
        message = _shared(list(dict.fromkeys(failure.message for failure in failures)))
        score = sum(map(severity, results))
        return Cluster(
            symptom, message, results, score, causes, shapes(inputs, passing, len(clean))
        )

    found = [cluster(s, part) for s, failures in grouped.items() for part in _split(s, failures)]
    return sorted(found, key=lambda one: (-one.score, one.symptom[:4], one.message))


def _symptom(result: Result, details: dict[str, Any]) -> tuple[Symptom, str]:
    verdict, calls = result.verdict, details["calls"]
    if not details["findings"]:
        kind, _, subject = result.reason.partition(": ")
        return Symptom(verdict, kind, subject), ""
    finding = min(details["findings"], key=_precedence)
    kind, subject, number = finding["kind"], finding["subject"], finding["call"]
    lines = finding["message"].splitlines() or [""]
    if kind == "missing" and not any(call["changes"] for call in calls):
        message = "it changed nothing" if calls else "it called no tool"
        if calls and (error := calls[-1]["error"]):
            message += f", and stopped at {error['code']} from {calls[-1]['tool']}"
        return Symptom(verdict, kind, "every change", words=frozenset([message])), message
    if kind == "person":  # who said so is not what went wrong
        message = lines[0].partition(",")[0]
        return Symptom(verdict, kind, "review", words=frozenset([message])), message
    tool = calls[number - 1]["tool"] if number and number <= len(calls) else ""
    if kind == "judge":
        message = lines[0].partition(":")[0]  # the criterion
        return Symptom(verdict, kind, subject, words=frozenset([message])), message
    # A check's docstring comes first, then what it found, then the values in its assertion.
    told = [line for line in lines[:2] if not line.startswith(" ")] or lines
    message = wording = told[-1] if kind in ("floor", "check", "path") else lines[0]
    if kind == "missing":
        message = wording = message.partition(":")[0]
    elif kind == "unexpected" and message[:2] in ("+ ", "- "):
        wording = message[0]
    words = frozenset(token.strip(".,;:") for token in _TOKEN.findall(wording) if _general(token))
    return Symptom(verdict, kind, subject, tool, words - {""}), message


def _precedence(finding: dict[str, Any]) -> tuple[int, bool, int]:
    """A floor, then what cut the trial short, then the first wrong act, then what is missing."""
    kind = finding["kind"]
    ranks = {"floor": 0, "error": 1, "agent": 2}
    return ranks.get(kind, 3), finding["call"] is None, finding["call"] or 0


def _general(token: str) -> bool:
    return bool(_ORIGIN.fullmatch(token)) or (
        token == token.lower() and not _SPECIFIC.search(token)
    )


def _split(symptom: Symptom, failures: list[_Failure]) -> Iterator[list[_Failure]]:
    """A wrong `declined` and a wrong `refunded` are two mistakes."""
    parts: dict[tuple[Any, ...], list[_Failure]] = defaultdict(list)
    for failure in failures if symptom.kind == "wrong" else ():
        parts[tuple(_CATEGORY.findall(failure.message))].append(failure)
    most = _MOST_CATEGORIES
    if symptom.subject == "answer":  # a router has many queues, but the same mix-ups recur
        most = max(most, len(failures) // 2)
    yield from parts.values() if 0 < len(parts) <= most else [failures]


def _shared(messages: list[str]) -> str:
    """The first message, without what the others lack."""
    common = set.intersection(*(set(_TOKEN.findall(message)) for message in messages))
    text = _TOKEN.sub(lambda token: token[0] if token[0] in common else "…", messages[0])
    return re.sub(r"…(\s*…)+", "…", text)
