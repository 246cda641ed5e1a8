"""What becomes of a turn that a model ends without a call, under any kind of agent."""

from sandbox.core.agent import NOT_ADMITTED, Reply, Tools
from sandbox.engine.customer import TALK, UNREACHABLE
from sandbox.errors import Crash, Outage, ToolError
from sandbox.models.endings import EMPTY


class PlainText:
    """One trial's plain text. It goes to the customer, and is the last word unless they answer."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._customer_listens = TALK.spec() in tools.specs

    def send(self, text: str) -> Reply | str:
        """The agent's last word, or else the next message for its model."""
        if not self._customer_listens:
            return Reply(text)
        self._tools.meter.sends_plain_text = True
        try:
            answer = self._tools.call(TALK.name, {"message": text})
        except ToolError as error:
            raise_if_final(error)
            return f"Error: {error}"
        finally:
            self._tools.meter.sends_plain_text = False
        if not isinstance(answer, dict):  # a fault that the case injects
            return f"Error: {answer}"
        self._customer_listens = not answer["left"]
        return answer["reply"] or Reply()

    def silence(self) -> Reply:
        """The last word of a model that has nothing to say. That is a normal end once it has done
        its work. Without any, it would pass every case in which nothing should change."""
        if not self._tools.meter.has_acted:
            raise Crash(f"{EMPTY}, and it had changed nothing and said nothing")
        return Reply()


def raise_if_final(error: ToolError) -> None:
    """After these, another request to the model could change nothing, and would cost money."""
    if error.code == UNREACHABLE:
        raise Outage(error.message, "customer") from None
    if error.code in NOT_ADMITTED:
        raise error
