"""Making a cut-off attempt's calls again, and then those of its retry that it had yet to make."""

import sys
from copy import copy
from dataclasses import replace

from sandbox.core.agent import Reply
from sandbox.core.records import Call, TrialRecord
from sandbox.core.trial import Trial
from sandbox.core.values import leaves
from sandbox.engine.customer import TALK
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.recorded_calls import last_words, make_again
from sandbox.evidence.results import Result
from sandbox.grading.renaming import Renaming
from sandbox.runner.cut_offs.remaining import Remaining, repeats


def completed(
    prepared: PreparedCase, result: Result, first: TrialRecord, retry: TrialRecord, goes_on: bool
) -> Trial:
    """`result` is the retry's, and the one finding of `first` is the error that cut it off.
    Unless it `goes_on`, the trial ends where that attempt did."""
    prepared = copy(prepared)
    prepared.max_calls = sys.maxsize  # the two together may need more than either did
    gateway = Gateway(prepared, result.trial)
    ours, theirs = _Remade(gateway, first), _Remade(gateway, retry)
    begun, reply = first.by_visit(), Reply()
    for index, visit in enumerate(retry.by_visit()[: None if goes_on else len(begun)]):
        if gateway.task is None or (index and not gateway.next_visit(reply)):
            break
        own = begun[index] if index < len(begun) else TrialRecord()
        remaining = Remaining(visit.calls, theirs.renaming)
        for call in own.calls:
            if not (call.error and call.number == first.findings[0].call):
                remaining.take_off(ours.make(call))
            elif not any(repeats(call, one) for one in visit.calls):  # it might hang again
                gateway.add_recorded(replace(call, number=len(gateway.calls) + 1))
        ours.say(own)
        if index < len(begun) - 1:
            reply = Reply(success=own.visits[0].claim)
        elif goes_on:
            for call in remaining.calls():
                # Each attempt numbers its own batches.
                theirs.make(replace(call, batch=-call.batch))
            theirs.say(visit)
            reply = Reply(success=visit.visits[0].claim if visit.visits else result.claim)
        else:
            reply = Reply()
    return gateway.close(reply)


class _Remade:
    """One attempt's calls as they are made again, with the ids that stand for its own."""

    def __init__(self, gateway: Gateway, record: TrialRecord) -> None:
        self._gateway, self._record = gateway, record
        self.renaming = Renaming(gateway.prepared.start)
        self._events = 0  # that have been learnt from

    def make(self, call: Call) -> Call:
        self._learn_from_events()
        if self._gateway.conversation and call.tool == TALK.name:
            sent = list(leaves(call.arguments))
            told = (one._asdict() for one in self._record.conversation if one.message in sent)
            self._gateway.conversation.recall(told)
        arguments = self.renaming.forward(call.arguments, call.tool)
        made = make_again(self._gateway, call, call.tool, arguments) or call
        self.renaming.compare_calls(call, made)
        return made

    def say(self, visit: TrialRecord) -> None:
        self._learn_from_events()
        for said in last_words(visit):
            self._gateway.say(self.renaming.forward(said))

    def _learn_from_events(self) -> None:
        pairs = list(zip(self._record.events, self._gateway.events, strict=False))
        for old, new in pairs[self._events :]:
            if old.tool == new.tool:
                self.renaming.compare_calls(old, new)
        self._events = len(pairs)
