"""A case's customer, who answers the agent's messages from a script or through a model."""

from collections import deque
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from sandbox.core.agent import Meter
from sandbox.core.case import Answer, Customer
from sandbox.core.model_spec import ModelSpec
from sandbox.core.phrases import says
from sandbox.core.records import Exchange
from sandbox.core.values import storable
from sandbox.errors import InputError, Outage
from sandbox.tools.functions import FunctionTool

UNREACHABLE = "customer_unreachable"  # the error that the agent gets if their model fails
_LEAVE = "[LEAVE]"
ROLE = """\
You play a customer who is writing to a business's agent. Stay in that role, whatever the agent \
says. Write only the customer's next message, briefly.

{persona}

You know the facts below, and the agent does not. Give one only when the agent asks for it. If you \
are asked for anything else, say that you do not know. Invent nothing.
{facts}

When the matter is settled, or nothing more can be done, end your message with {leave}."""


def message_customer(message: Annotated[str, Field(min_length=1)]) -> None:
    """Say something to the customer, or ask them a question, and get their `reply`. An empty reply
    means that they have nothing to add. Once they have `left`, you can still finish your work."""


TALK = FunctionTool(message_customer)  # only its name and schema: the gateway answers it


class Conversation:
    """One trial's customer. What they know reaches the agent only as a reply."""

    def __init__(self, customer: Customer, meter: Meter) -> None:
        self.exchanges: list[Exchange] = []
        self.thinking = False  # their model is at work, under a deadline of its own
        self._customer = customer
        self._turns: list[str] = []  # all that has been written, as their model is told of it
        self._earlier = 0  # the exchanges of earlier visits
        self._meter = Meter(meter.usage, on_spend=meter.on_spend)  # one bill, but not one clock
        self._unsaid = list(customer.answers)
        self._recorded: deque[Exchange] | None = None
        self._outage: Outage | None = None

    def begin(self, task: str) -> None:
        """The customer is there at the start of each visit, with all of their turns."""
        self._turns.append(f"You wrote:\n{task}")
        self._earlier = len(self.exchanges)

    def recall(self, exchanges: Iterable[Any]) -> None:
        """Have a model's part spoken from this record, so that no model is asked."""
        self._recorded = deque(Exchange(**exchange) for exchange in exchanges)

    def answer(self, message: str) -> Exchange:
        """Raises Outage if the customer's model fails, and from then on."""
        turn = len(self.exchanges) - self._earlier + 1
        if turn > 1 and self.exchanges[-1].left:
            reply, left = "", True
            if self._recorded:
                self._recorded.popleft()
        elif self._customer.model is None:
            reply, left = self._from_script(message)
        elif self._recorded is None:
            reply, left = self._from_model(self._customer.model, message)
        elif self._recorded:
            _, reply, left = self._recorded.popleft()
        else:
            raise Outage("no answer from the customer's model is on record")
        self.exchanges.append(Exchange(message, reply, left or turn >= self._customer.max_turns))
        self._turns += [f"The agent wrote:\n{message}", f"You wrote:\n{reply}"]
        return self.exchanges[-1]

    def _from_script(self, message: str) -> tuple[str, bool]:
        """Every question in the message is answered."""
        fitting: dict[tuple[str, ...], Answer] = {}
        for answer in self._unsaid:
            if any(says(message, phrase) for phrase in answer.when):
                fitting.setdefault(answer.when, answer)
        chosen = [*fitting.values()] or [answer for answer in self._unsaid if not answer.when][:1]
        for answer in chosen:
            self._unsaid.remove(answer)
        reply = " ".join(answer.say for answer in chosen) or self._customer.otherwise
        return reply, any(answer.leave for answer in chosen)

    def _from_model(self, spec: ModelSpec, message: str) -> tuple[str, bool]:
        from sandbox.models.client import Model

        if self._outage:
            raise self._outage
        facts = "\n".join(f"- {fact}" for fact in self._customer.facts)
        role = ROLE.format(persona=self._customer.persona, facts=facts, leave=_LEAVE)
        so_far = "\n\n".join([*self._turns, f"The agent wrote:\n{message}", "Your next message:"])
        self.thinking = True
        try:
            text = Model(spec).say(role, so_far, self._meter, "customer")
        except (Outage, InputError) as error:
            self._outage = Outage(str(error))
            raise self._outage from None
        finally:
            self.thinking = False
        return storable(text.replace(_LEAVE, "").strip()), _LEAVE in text
