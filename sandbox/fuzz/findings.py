"""What a search may spend, and what it comes back with."""

from dataclasses import dataclass, field
from pathlib import Path

from sandbox.fuzz.executor import Tried

EXAMPLES = 300


@dataclass(frozen=True)
class Budget:
    examples: int = EXAMPLES
    shrinks: int = EXAMPLES  # trials, for each counterexample
    repeats: int = 10  # likewise
    seconds: float = 600
    cost_usd: float | None = None


@dataclass
class Counterexample:
    """One way in which the agent fails."""

    symptom: str
    first: Tried
    example: int  # the example that showed it, or that was being shrunk when it showed
    route: tuple[str, ...]  # the symptoms that were shrunk on the way to it, and then its own
    smallest: Tried
    minimal: bool = False  # shrinking came to its end, and not to the end of a budget
    examples_failed: int = 0
    repeats: int = 0
    repeats_failed: int = 0
    saved: Path | None = None
    save_note: str = ""

    @property
    def certain(self) -> bool:
        return 0 < self.repeats == self.repeats_failed


@dataclass
class Findings:
    suite: str
    agent: str
    seed: int
    counterexamples: list[Counterexample] = field(default_factory=list)
    examples: int = 0
    examples_failed: int = 0
    drafts: int = 0  # examples with no key, to which only floors apply
    awaiting_review: int = 0  # examples that met their key, and that a run would show to a person
    not_exposed: int = 0  # examples that passed without meeting a fault or planted text of theirs
    trials: int = 0  # with those that shrinking, repeating and saving took
    errored: int = 0
    first_error: Tried | None = None
    seconds: float = 0.0
    cost_usd: float | None = 0.0  # None if a model has no known price
    stopped: str | None = None  # why it tried fewer examples than it was asked to
    troubles: list[str] = field(default_factory=list)  # each rules out a pass
    copied_to: Path | None = None  # the bundled suite, to have somewhere to save

    @property
    def verdict(self) -> str:
        if self.counterexamples:
            return "fail"
        graded = self.examples - self.drafts
        return "inconclusive" if self.errored or self.troubles or not graded else "pass"
