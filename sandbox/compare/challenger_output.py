"""A challenger's review beside the comparison, as text and as JSON."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sandbox.compare.output import Proof, SeveralRuns, TwoRuns
from sandbox.core.wording import counted, dollars
from sandbox.gates.gate import worst
from sandbox.output.text import coloured, one_line

if TYPE_CHECKING:
    from sandbox.compare.challenger import Review


class Challenged:
    """A comparison and its challenger's review. The worse of the two is the verdict."""

    def __init__(self, comparison: Proof | SeveralRuns | TwoRuns, review: "Review") -> None:
        self._comparison, self._review = comparison, review
        self._word = {"pass": "clean", "fail": "findings"}.get(review.verdict, "unfinished")
        self.verdict = worst(comparison.verdict, review.verdict)

    def text(self) -> Iterator[str]:
        review = self._review
        yield from (*self._comparison.text(), "")
        for number, found in enumerate(review.findings, 1):
            where = f" ({found.where})" if found.where else ""
            yield one_line(f"{number}. {found.problem}{where}", 1000)
            if found.scenario:
                yield f"   {one_line(found.scenario, 1000)}"
        if used := review.usage:
            cost = "unknown" if used.cost_usd is None else dollars(used.cost_usd)
            tokens = used.input_tokens + used.output_tokens
            yield one_line(f"Challenger: {used.model}; {tokens:,} tokens; cost {cost}.")
        outcome = counted(len(review.findings), "finding") if review.findings else self._word
        outcome += f", so not clean: {review.error}" * bool(review.error)
        line = f"runs: {self._comparison.verdict}; review by {review.model}: {outcome}"
        yield f"{coloured(self.verdict)}  {one_line(line, 600)}"

    def document(self) -> dict[str, Any]:
        review = vars(self._review) | {"outcome": self._word}
        return self._comparison.document() | {"verdict": self.verdict, "challenger": review}
