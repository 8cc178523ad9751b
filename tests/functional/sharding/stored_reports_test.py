"""What the first release stored must keep opening. Never write this data again."""

import json

from tests.functional.internal.support.testdata import copy_testdata


def test_version_1_shard_reports_merge(project):
    copy_testdata("version1/shards", project.path)
    project.lanes("merge", "1", "2", "--report-dir", "whole").expect(1)
    report = json.loads(project.read("whole/report.json"))
    assert report["problems"] == []
    assert {test["nodeid"]: test["outcome"] for test in report["tests"]} == {
        "a_test.py::test_passes": "passed",
        "a_test.py::test_skips": "skipped",
        "b_test.py::test_asks": "passed",
        "b_test.py::test_fails": "failed",
    }
    assert [refusal["url"] for refusal in report["refused"]] == ["http://api.example.test/x"]
