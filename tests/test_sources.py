"""Each source says which copy was read, and has that copy's hash or is of the kind that has none."""

import re

import pytest

from ctxpolicy.core.packet import packet_json

SOURCES = packet_json("references/source-map.json")["sources"]
# Users' reports, with no fixed document behind them. Any other source needs a hash.
UNHASHED = {"claude-code-advisor-report", "error-reports", "rejection-reports", "reports-of-refusals"}
AT_A_COMMIT = r"https://github\.com/[\w.-]+/[\w.-]+/blob/[0-9a-f]{40}/\S+"
IN_A_PACKAGE = r"(npm|PyPI): .*\d+\.\d+\.\d+.*"
COPIES = {
    "page": AT_A_COMMIT,
    "page, as stated": AT_A_COMMIT,
    "file": f"{AT_A_COMMIT}|{IN_A_PACKAGE}",
    "unpublished list": ".*does not ship.*",
}


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - UNHASHED))
def test_a_source_has_its_hash_and_names_its_copy(name):
    source = SOURCES[name]
    assert re.fullmatch("[0-9a-f]{64}", source["sha256"])
    assert re.fullmatch(COPIES[source["hash_of"]], source["copy"])


@pytest.mark.parametrize("name", sorted(UNHASHED))
def test_a_source_without_a_document_says_so(name):
    assert (SOURCES[name]["sha256"], SOURCES[name]["hash_of"]) == (None, "nothing")
