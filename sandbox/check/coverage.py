"""What a suite leaves untested, or tests twice. All of it is advice."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sandbox.check.arguments import choices_of, forms_at
from sandbox.check.findings import Flaw
from sandbox.check.script import name_at, places
from sandbox.core.case import Case
from sandbox.core.records import Call
from sandbox.core.values import storable
from sandbox.evidence.criteria import KINDS
from sandbox.suite.suite import Suite

_ALIKE = 0.8  # the share of their words that two texts have in common
_MOST_COMPARED = 50


def gaps(suite: Suite, calls: list[Call]) -> Iterator[Flaw]:
    """`calls` are all that the reference made."""
    if kinds := [kind for kind in KINDS if all(case.kind != kind for case in suite.cases)]:
        yield Flaw("advice", "kinds", f"no case is of the kind {', '.join(kinds)}.")
    if not any(case.must_fail for case in suite.cases):
        advice = "Copy a case, make its key wrong and add `must_fail: true`."
        yield Flaw("advice", "must-fail", f"no case shows that a run can fail. {advice}")
    sent: dict[str, set[tuple[str, Any]]] = defaultdict(set)
    for call in calls:
        sent[call.tool].update((name_at(place), value) for place, value in places(call.arguments))
    if tools := [name for name in suite.world.toolbox if name not in sent]:
        yield Flaw("advice", "tools", f"no case has the reference call {', '.join(tools)}.")
    for tool in (tool for name, tool in suite.world.toolbox.items() if name in sent):
        for name, form in tool.spec()["parameters"]["properties"].items():
            choices = choices_of([*forms_at(tool, (name,)), *forms_at(tool, (name, 0))])
            unused = [c for c in choices if (name, c) not in sent[tool.name]]
            if unused := [str(c) for c in unused if c != form.get("default")]:
                use = f"{tool.name} with {name} = {', '.join(unused)}"
                yield Flaw("advice", "values", f"no case has the reference call {use}.")


def near_duplicates(cases: list[Case]) -> Iterator[Flaw]:
    """Cases with the same rows, faults and key, whose texts differ by a few words at most."""
    seen: dict[str, list[tuple[str, list[set[str]]]]] = defaultdict(list)
    for case in (case for case in cases if not case.must_fail):
        written = storable(case.model_dump(include={"task", "given", "faults", "expect", "floors"}))
        facts, texts = [], []
        for place, value in sorted(places(written), key=repr):
            prose = isinstance(value, str) and value.count(" ") > 1 and place[0] != "expect"
            facts.append((place, re.findall(r"\d+", value) if prose else value))
            texts += [set(re.findall(r"\w+", value.casefold()))] if prose else []
        earlier = seen[repr(facts)]
        if twin := next((id for id, other in earlier if all(map(_alike, texts, other))), None):
            yield Flaw("advice", "duplicate", f"is nearly the same as {twin}.", case.id)
        elif len(earlier) < _MOST_COMPARED:
            earlier.append((case.id, texts))


def _alike(one: set[str], other: set[str]) -> bool:
    return 2 * len(one & other) >= _ALIKE * (len(one) + len(other))
