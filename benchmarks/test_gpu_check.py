import json

import torch
from gpu_check import write_report
from gpu_measures import agreement


def test_the_report_keeps_a_failure_and_goes_on(device, tmp_path):
    checks = {
        "broken": lambda device: torch.ones(2, device=device).view(3),
        "sound": lambda device: agreement("continuous on vectors", device),
    }
    assert write_report(tmp_path / "report.json", device, checks) == ["broken"]
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert (report["finished"], report["machine"]["device"]) == (True, str(device))
    assert "invalid for input of size 2" in report["checks"]["broken"]["error"]
    assert report["checks"]["sound"]["gradient"] < 1e-3
