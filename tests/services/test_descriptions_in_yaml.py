import pytest

from sandbox import InputError, run
from sandbox.engine.request import request_of
from sandbox.lock.grading_digests import Grading
from sandbox.lock.terms import Terms
from sandbox.suite.digests import suite_digests


@pytest.mark.slow
def test_they_word_findings_and_change_no_digest(wallet):
    def digests(suite):
        grading = Grading(suite)
        return suite_digests(suite), grading.world, Terms.of(suite, grading)

    before = digests(wallet.load())
    suite = wallet.load(
        descriptions={"payment": "payment: {cents:EUR} from {account}"},
        request={"account": "{balance}"},
    )
    assert digests(suite) == before
    assert request_of(suite.prepared["pay"]) == "100"
    missing = run(suite.world, suite.case("pay"), lambda task, tools: "No.").findings[0]
    assert missing.message == "A payment should have been added, but was not: 0.30 EUR from A."


def test_a_mistake_is_shown_at_its_line(wallet):
    with pytest.raises(InputError, match=r"suite.yaml:4: .*unknown payment column 'cent'"):
        wallet.load(descriptions={"payment": "{cent}"})
