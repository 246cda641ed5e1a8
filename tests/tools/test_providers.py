from dataclasses import replace

from shop import case, world
from sqlalchemy import text

from sandbox import run


class Statement:
    """A tool that is no Python function, and reaches the database without a session."""

    name, parameters = "credit", {"amount": int}

    def spec(self):
        return {"name": self.name, "description": "", "parameters": {"type": "object"}}

    def validate(self, arguments):
        return arguments

    def run(self, scope, values):
        with scope.database.engine.begin() as connection:
            connection.execute(text("INSERT INTO credit VALUES (1, 'O-1', :amount, '')"), values)

    def provide_tools(self):
        return [self]


def test_a_providers_tools_are_graded_as_functions_are():
    provided = replace(world, tools=[Statement()])
    assert run(provided, case(), lambda task, tools: tools.credit(5)).passed
    assert run(provided, case(), lambda task, tools: tools.credit(10)).verdict == "breached"
