"""Whole commands under a rate limit. A request is asserted to come no sooner, never no later."""

import time

import pytest
import shop
from agent_kinds import FRAMEWORKS
from fake_provider import Raw, calls
from project import CASE
from pydantic_ai import ModelRequest

from sandbox import run
from sandbox.core.agent import Meter
from sandbox.core.model_spec import ModelSpec
from sandbox.errors import Outage
from sandbox.models import pacing
from sandbox.models.answers import Tokens
from sandbox.models.client import Model
from sandbox.models.rate_limits import RateLimit, limited

GRANT = ("grant_credit", {"order_id": "O-1", "amount": 5})
FINISH = ("finish", {"reply": "Credited.", "success": True})
SUITE = "world: store_front:world\nreference: store_front:agent\n"
every_framework = pytest.mark.parametrize("kit", FRAMEWORKS.values(), ids=FRAMEWORKS)


def busy(seconds):
    return Raw(429, headers={"retry-after": str(seconds)})


@pytest.fixture
def timed(serve):
    """A provider that notes when each request came. It answers the first ones as it is told."""

    def start(*first, then=lambda _: calls(GRANT, FINISH)):
        answers, times = list(first), []

        def answer(request):
            times.append(time.monotonic())
            return answers.pop(0) if answers else then(request)

        server = serve(answer)
        server.times = times
        return server

    return start


@pytest.mark.slow
def test_workers_share_one_limit_and_waiting_is_not_the_agents_time(project, timed):
    server = timed()
    words = "--agent", f"model:{server.spec()}", "--trials", 63, "--workers", 2, "--timeout", 2.5
    project.sandbox("run", *words, "--concurrency", 4, "--rate-limit", "requests=60", status=0)
    assert len(server.times) == 63 and server.times[-1] - server.times[0] > 3


@pytest.mark.slow
def test_a_suites_limit_may_change_without_harm_to_a_resume_or_the_lock(project, timed):
    server = timed(busy(0))
    limit = SUITE + "rate_limits: {openai:fake: {tokens: %d}}"
    project.write("suite.yaml", limit % 10)
    project.sandbox("lock", "--by", "Risk", status=0)
    words = "run", "--agent", f"model:{server.spec()}", "--trials", 3
    refused = project.sandbox(*words, status=3)
    assert "more than the whole rate limit of 10 tokens a minute" in refused.stdout
    assert not server.requests and "openai:fake (10 tokens a minute)" in refused.stderr
    project.write("suite.yaml", limit % 120_000)
    project.sandbox(*words, "--resume", "--concurrency", 1, status=0)
    assert server.times[-1] - server.times[1] > 0.4  # 1,100 tokens are worth 0.55 s


@pytest.mark.slow
def test_a_wait_is_not_in_a_trials_time_and_a_misspelt_limit_is_pointed_out(project, timed):
    server = timed(busy(3))
    project.write("suite.yaml", SUITE + "rate_limits: {openai:feke: {requests: 5}}")
    done = project.sandbox("run", "--agent", f"model:{server.spec()}", "--trials", 1, status=0)
    assert "NO rate limit: the suite names only openai:feke" in done.stderr
    assert project.sql("select seconds from trials")[0][0] < server.times[1] - server.times[0]


def test_a_customer_is_held_to_the_limit(project, serve):
    server = serve()
    project.write("small.yaml", f"{CASE}customer: {{persona: Calm., model: '{server.spec()}'}}")
    project.write("asker.py", "def agent(task, tools):\n    tools.message_customer('Well?')")
    words = "run", "--agent", "asker.py:agent", "--trials", 1, "--rate-limit", "tokens=10"
    assert "whole rate limit" in project.sandbox(*words, status=3).stdout


@pytest.mark.slow
def test_one_retry_after_holds_every_worker_with_no_stated_limit(project, timed):
    server = timed(busy(2), then=lambda _: time.sleep(0.3) or calls(GRANT, FINISH))
    words = "--agent", f"model:{server.spec()}", "--trials", 12, "--workers", 2, "--concurrency", 4
    project.sandbox("run", *words, status=0)
    assert sum(at < server.times[0] + 2 for at in server.times) <= 4  # those under way


def test_a_429_uses_no_retry_while_others_are_answered(timed, trial_of):
    def crowded(request):
        if request.of("user") == ["Other."] or len(server.requests) > 6:
            return calls(GRANT, FINISH)
        trial_of(server.spec(), shop.case().model_copy(update={"task": "Other."}))
        return busy(0)

    server = timed(busy(0), then=crowded)
    assert trial_of(server.spec(), retries=1).passed and len(server.requests) == 8


def test_a_spent_budget_is_not_waited_for(serve, trial_of):
    details = {"error_code": "enforced_spend_limit_reached"}
    server = serve([Raw(429, {"error": {"type": "rate_limit_error", "details": details}})])
    assert trial_of(server.spec("fake", "anthropic")).verdict == "errored"
    assert len(server.requests) == 1


def test_what_anthropic_has_cached_is_not_expected_to_count(serve):
    server = serve([calls(("get_order", {"order_id": "O-1"})), "Done."])
    model, meter = Model(ModelSpec.parse(server.spec("fake", "anthropic"))), Meter()
    with limited(RateLimit(tokens=5000)):
        with pytest.raises(Outage, match="whole rate limit"):
            model.say("Be careful. " * 5000, "Hello", meter, "judge")
        model.ask([ModelRequest.user_text_prompt("Hello " * 600)], meter, "agent")
        long = ModelRequest.user_text_prompt("Hello", instructions="Be careful. " * 5000)
        assert model.ask([long], meter, "agent").tool_calls


def test_those_waiting_give_up_on_a_provider_that_only_refuses(serve, trial_of, monkeypatch):
    monkeypatch.setattr(pacing, "PATIENCE_SECONDS", 0.5)
    trial = trial_of(serve([busy(0.3)]).spec(), retries=20)
    assert trial.verdict == "errored" and "answered with HTTP 429" in trial.findings[0].message


@pytest.mark.slow
@every_framework
def test_an_adapter_waits_out_429s_in_time_that_is_not_the_agents(kit, timed):
    script = [calls(GRANT), "Done."]
    server = timed(*[busy(0.4)] * 4, then=lambda request: script[request.turn])
    agent = kit.adapt(lambda tools: kit.agent(kit.model(server), tools))
    with limited(RateLimit(requests=600)):
        trial = run(shop.world, shop.case(), agent, timeout=60)
    assert trial.passed and len(server.requests) == 6 and trial.meter.paused_seconds > 1.4


@every_framework
def test_an_adapter_sends_no_request_larger_than_the_limit(kit, serve):
    server = serve()
    agent = kit.adapt(lambda tools: kit.agent(kit.model(server), tools))
    with limited(RateLimit(tokens=10)):
        trial = run(shop.world, shop.case(), agent)
    assert trial.verdict == "errored" and "whole rate limit" in trial.findings[0].message
    assert not server.requests


def test_each_provider_counts_its_own_tokens():
    used = Tokens(input=1000, output=50, cache_read=900)
    counts = [pacing.counted_tokens(name, used) for name in ("anthropic", "google", "openai")]
    assert counts == [100, 1000, 1050] and pacing.counted_tokens("openai", used, 4096) == 4096


@pytest.mark.parametrize("text", ["", "50", "requests=0", "request=5", "tokens=1,tokens=2"])
def test_a_limit_that_cannot_be_read_is_refused(project, text):
    assert "--rate-limit" in project.sandbox("run", "--rate-limit", text, status=2).stderr


@pytest.mark.slow
def test_agents_on_one_model_share_its_limit_and_get_one_estimate(project, timed):
    server = timed()
    bot = f"{{model: '{server.spec()}', price: {{input: 1, output: 1}}}}"
    project.write("suite.yaml", f"{SUITE}agents: {{one: {bot}, two: {bot}}}")
    words = "--agent", "one", "--agent", "two", "--trials", 34, "--rate-limit", "requests=60"
    said = project.sandbox("run", *words, status=0).stderr
    assert len(server.times) == 68 and server.times[-1] - server.times[0] > 8
    assert "Estimate for two: about $" in said
    assert "Estimate in all: about $" in said and "at the limit on requests to fake" in said
