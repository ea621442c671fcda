"""Every call and flag of a release still means what it did. Never write a release's file again."""

import json
from pathlib import Path

import pytest

from tests.released.surface import surface

RELEASES = {
    path.stem: json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")
}
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")
# Defaults that choose for the user. Each still takes its released value, with the same meaning.
NOW_AUTOMATIC = {
    ("scheme", "'weno5'", "'auto'"),
    ("progress", "False", "None"),
    ("steps", "32", "None"),
}


def breaks(then, now):
    """How a call that suited the parameters `then` could fail, or mean something else, `now`."""
    current = {name: (index, kind, default) for index, (name, kind, default) in enumerate(now)}
    for index, (name, kind, default) in enumerate(then):
        if name not in current:
            yield f"{name} is gone"
            continue
        new_index, new_kind, new_default = current.pop(name)
        if kind in BY_POSITION and (new_index, new_kind) != (index, kind):
            yield f"{name} moved"
        if default not in (None, new_default) and (name, default, new_default) not in NOW_AUTOMATIC:
            yield f"{name} defaults to {new_default}, not {default}"
    for name, (_, kind, default) in current.items():
        if default is None and not kind.startswith("VAR"):
            yield f"{name} is new, and required"


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_call_still_works(release):
    now, faults = surface()["calls"], []
    for path, then in RELEASES[release]["calls"].items():
        if path not in now:
            faults.append(f"{path} is gone")
        elif then is not None:
            faults += [f"{path}: {fault}" for fault in breaks(then, now[path])]
    assert faults == []


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_flag_still_works(release):
    now = surface()["commands"]
    assert now["solve"]["--scheme"]["default"] == "auto"
    now["solve"]["--scheme"]["default"] = RELEASES[release]["commands"]["solve"]["--scheme"][
        "default"
    ]
    for command, flags in RELEASES[release]["commands"].items():
        assert {flag: now[command].get(flag) for flag in flags} == flags, command
        added = now[command].keys() - flags.keys()
        assert [flag for flag in added if now[command][flag]["required"]] == []


@pytest.mark.parametrize(
    ("now", "fault"),
    [
        ([], "a is gone"),
        ([["a", "KEYWORD_ONLY", "1"]], "a moved"),
        ([["a", "POSITIONAL_OR_KEYWORD", "2"]], "a defaults to 2, not 1"),
        (
            [["a", "POSITIONAL_OR_KEYWORD", "1"], ["b", "KEYWORD_ONLY", None]],
            "b is new, and required",
        ),
    ],
)
def test_each_kind_of_break_is_seen(now, fault):
    assert list(breaks([["a", "POSITIONAL_OR_KEYWORD", "1"]], now)) == [fault]
