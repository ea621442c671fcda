"""The paper's table in two processes."""

import re
from dataclasses import replace

import paper_table
from suite_plans import GUIDES, SUITES

from tests.data.files import save_classes


def test_two_devices_share_the_runs_and_repeat_none(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PDE_NN_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(SUITES, "pacs", replace(SUITES["pacs"], model="resnet-small"))
    for domain in GUIDES:
        save_classes(tmp_path / "PACS" / domain)
    paper_table.main(
        [
            "--rehearse",
            "--suites",
            "pacs",
            "--methods",
            "mixup",
            "gaussian",
            "--devices",
            "cpu",
            "cpu",
        ]
    )
    printed = capfd.readouterr().out
    assert sorted(re.findall(r"(\w+)-seed0: running", printed)) == ["gaussian", "mixup"]
    assert "2 of 2 runs" in printed
