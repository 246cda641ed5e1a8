"""Each kind of agent that asks a model, built against a fake provider and with no retries."""

import json
from pathlib import Path

import agents
import httpx2
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.tools import ToolException
from langchain_core.tools import tool as langchain_tool
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

from sandbox.agents.frameworks import langchain, openai_agents
from sandbox.agents.frameworks import pydantic_ai as pydantic_adapter
from sandbox.agents.model import ModelAgent
from sandbox.core.model_spec import ModelSpec
from sandbox.models.providers import connect
from sandbox.suite.settings import ModelAgentSpec

NAMES = {"anthropic": "claude-haiku-4-5", "google": "gemini-3.5-flash-lite"}
# Shared, since making a client takes longer than a trial.
HTTP, ASYNC_HTTP = httpx2.Client(), httpx2.AsyncClient()


def spec(server, api):
    return server.spec(NAMES.get(api, "gpt-4.1"), api)


def _place(server):
    return {"base_url": f"{server.url}/v1", "api_key": "unused", "max_retries": 0}


def _client(server, own):
    """A model in another event loop than the trial's needs a client of its own."""
    return openai.AsyncOpenAI(**_place(server), http_client=None if own else ASYNC_HTTP)


class PydanticAI:
    apis = "openai", "openai-responses", "anthropic", "google"
    adapt = staticmethod(pydantic_adapter.adapt)
    refusal = pydantic_ai.ModelRetry  # what a tool raises to turn a call down

    def model(self, server, api="openai", own_client=False):
        if api in NAMES:
            return connect(ModelSpec.parse(spec(server, api))).client
        host = pydantic_ai.providers.openai.OpenAIProvider(
            openai_client=_client(server, own_client)
        )
        return (OpenAIChatModel if api == "openai" else OpenAIResponsesModel)(
            "gpt-4.1", provider=host
        )

    def agent(self, model, tools, **more):
        return pydantic_ai.Agent(model, tools=tools, **more)

    def tool(self, function):
        return pydantic_ai.Tool(function)

    def as_tool(self, agent):
        async def colleague(input: str) -> str:
            try:
                return (await agent.run(input)).output
            except pydantic_ai.AgentRunError:
                return "No luck."

        return self.tool(colleague)

    async def call(self, tool, arguments):
        return await tool.function(**arguments)


class LangChain:
    apis = "openai", "openai-responses"
    adapt = staticmethod(langchain.adapt)
    refusal = ToolException

    def model(self, server, api="openai", own_client=False, **more):
        place = _place(server) | {"http_client": HTTP, "http_async_client": ASYNC_HTTP}
        return ChatOpenAI(model="gpt-4.1", use_responses_api=api != "openai", **place, **more)

    def agent(self, model, tools, **more):
        return create_agent(model, tools, **more)

    def tool(self, function):
        tool = langchain_tool(function, description="Its own.")
        tool.handle_tool_error = True
        return tool

    def as_tool(self, agent):
        def colleague(input: str) -> str:  # not async, so it runs in a thread
            try:
                return agent.invoke({"messages": [("user", input)]})["messages"][-1].text
            except openai.APIError:
                return "No luck."

        return self.tool(colleague)

    async def call(self, tool, arguments):
        return await tool.ainvoke(arguments)


class OpenAIAgents:
    apis = "openai", "openai-responses"
    adapt = staticmethod(openai_agents.adapt)
    refusal = ValueError

    def model(self, server, api="openai", own_client=False):
        kind = agents.OpenAIChatCompletionsModel if api == "openai" else agents.OpenAIResponsesModel
        return kind("gpt-4.1", _client(server, own_client))

    def agent(self, model, tools, name="clerk", **more):
        return agents.Agent(name, model=model, tools=tools, **more)

    def tool(self, function):
        return agents.function_tool(function)

    def as_tool(self, agent):
        return agent.as_tool("colleague", "Its own.")

    async def call(self, tool, arguments):
        return await tool.on_invoke_tool(None, json.dumps(arguments))


FRAMEWORKS = {
    "pydantic_ai": PydanticAI(),
    "langchain": LangChain(),
    "openai_agents": OpenAIAgents(),
}
APIS = {"built-in": PydanticAI.apis} | {name: kit.apis for name, kit in FRAMEWORKS.items()}


def agent_of(kind, server, api="openai"):
    if kind == "built-in":
        return ModelAgent(ModelAgentSpec(model=spec(server, api), retries=0), Path())
    kit = FRAMEWORKS[kind]
    return kit.adapt(lambda tools: kit.agent(kit.model(server, api), tools))
