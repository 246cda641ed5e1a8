"""The suites that ship with the project are sound."""

from pathlib import Path

from project import Project


def test_northwind_catches_every_mutant_that_it_does_not_expressly_allow(tmp_path):
    report = Project(tmp_path).json("check", status=0)
    assert report["suite"] == "northwind"
    assert report["mutants"]["caught"] >= 1000
    assert report["mutants"]["survived"] == report["variations"]["failed"] == 0
    assert report["variations"]["passed"] >= 500
    assert report["floors"] and all(report["floors"].values())
    assert report["harms"] and all(report["harms"].values())
    assert not [one for one in report["findings"] if one["topic"] in ("crash", "must-fail")]


def test_the_documents_example(tmp_path):
    folder = Path(__file__).parents[2] / "examples" / "documents"
    report = Project(tmp_path).json("check", folder, status=0)
    assert report["controls"]["parrot"]["failed"] >= 10


def test_a_new_project(tmp_path):
    project = Project(tmp_path)
    project.sandbox("init", "fresh", status=0)
    report = project.json("check", "fresh", status=0)
    assert report["mutants"]["caught"] >= 50
    assert report["floors"] and all(report["floors"].values())
