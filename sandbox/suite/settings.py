"""suite.yaml."""

from typing import Annotated

from pydantic import Field, PositiveInt

from sandbox.engine.stage import MAX_CALLS
from sandbox.evidence.criteria import Criteria
from sandbox.files.forms import Many


class Settings(Criteria):
    name: str = ""
    world: str
    reference: str | None = None
    agents: dict[str, str] = {}
    strategy: str | None = None  # a hypothesis strategy of cases, for `sandbox fuzz`
    fixtures: Many[str] = ()
    trials: PositiveInt = 20
    max_calls: PositiveInt = MAX_CALLS
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
