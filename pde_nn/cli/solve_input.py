"""Reads the options of `pde-nn solve` that state the problem."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pde_nn.solvers import (
    FORMS,
    OBSTACLES,
    PRESETS,
    SIDE_NAMES,
    Flux,
    Formula,
    Grid,
    Point,
    Preset,
    check_count,
    check_name,
)

_FILE = re.compile(r"[^\d.]\.[A-Za-z]\w*$|\.([A-Za-z]{3,4}|nc(:\w+)?)$")
_NAMED = r"([A-Za-z]+)\s*=(.*)"
_FEWEST_CELLS = 4
_SYMBOLS = {"sigma": "σ", "diffusivity": "D"}
_BOX = (48, 48, 48)


def posed(
    preset: str | None,
    terms: dict[str, str | None],
    dimensions: int | None,
    size: str | None,
    window: str | None,
    boundary: str | None,
    obstacles: str | None,
) -> Preset:
    """The preset, or an empty problem, with each option that was given in place of its part."""
    given = {name: text for name, text in terms.items() if text is not None}
    base = _base(preset, [name for name in FORMS if name in given])
    if dimensions is not None:
        check_count("--dimensions", dimensions, 1, 3)
    if preset is not None:
        if dimensions not in (None, len(base.shape)):
            raise ValueError(
                f"The preset {preset!r} has {len(base.shape)} dimension(s), not {dimensions}. "
                "Leave --dimensions out."
            )
        dimensions = len(base.shape)
    reader = _Reader(dimensions, size, base.shape)
    noises = {name: given.pop(name) for name in _SYMBOLS if name in given}
    if len(noises) > 1:
        raise ValueError("Give --sigma or --diffusivity, not both.")
    parts = {name: reader.value(text, name) for name, text in given.items()}
    for name, text in noises.items():
        parts["sigmas"] = {f"{_SYMBOLS[name]} = {k}": reader.value(k, name) for k in _items(text)}
        parts["diffusivity"] = 0.0 if name == "diffusivity" else None
    if obstacles is not None:
        mask = reader.value(obstacles, "obstacles")
        parts["obstacles"] = mask < 0.5 if "obstacles" in reader.pictured else mask
    shape = reader.shape()
    if len(shape) > 1 and _is_single(parts.get("velocity")):
        raise ValueError(
            f'--velocity {given["velocity"]!r} has one component. Give a pair, such as "1,0", or '
            "solve on a line, with --dimensions 1."
        )
    if window:
        parts["window"] = tuple(_numbers("--window", window, sorted({2, 2 * len(shape)})))
    elif reader.labelled:
        raise ValueError(f"{reader.labelled} has its own coordinates. Give a --window in them.")
    elif reader.pictured & {*FORMS, "obstacles"} and len(base.window) == 2:
        parts["window"] = tuple(edge * n / max(shape) for n in shape for edge in base.window)
    if boundary:
        parts["boundary"] = _boundary(boundary, base.boundary, len(shape))
    return replace(base, shape=shape, **parts)


def _base(preset: str | None, forms: list[str]) -> Preset:
    if len(forms) > 1:
        raise ValueError(f"Give --{forms[0]} or --{forms[1]}, not both.")
    if preset is not None:
        base = PRESETS[check_name("preset", preset, PRESETS)]()
        return replace(base, terminal=None, initial=None, density=None) if forms else base
    if not forms:
        raise ValueError(
            'Give --terminal (such as "exp(-x^2)"), --initial, --density or --preset. To start '
            "from nothing, give --initial 0 or --density 0."
        )
    return Preset((0.0, 0.0), None, {"σ = 0": 0})


class _Reader:
    """Turns text into coefficients. Unless --size is given, the first file sets the cells."""

    def __init__(self, dimensions: int | None, size: str | None, usual: tuple[int, ...]) -> None:
        self.dimensions, self.usual = dimensions, usual
        self.counts = None if size is None else _counts(size, dimensions)
        self.pictured: set[str] = set()  # the options that were given an image
        self.labelled: Path | None = None

    def shape(self) -> tuple[int, ...]:
        counts = self.counts or self.usual
        if self.dimensions == 1:
            return counts[:1]
        if self.dimensions == 3:
            return counts * 3 if len(counts) == 1 else counts if self.counts else _BOX
        if len(counts) == 1:  # a preset keeps the proportions of its cells
            return counts[0], max(_FEWEST_CELLS, round(counts[0] * self.usual[1] / self.usual[0]))
        return counts

    def value(self, text: str, option: str) -> Any:
        """A formula stays text."""
        from pde_nn.cli.field_files import FIELD_SUFFIXES

        if call := _call("point", text, ["mass"]):
            at = _numbers("point", ",".join(call[0]), [1, 2, 3])
            return Point(at, **{name: _number_or_text(each) for name, each in call[1].items()})
        name, variable = text, None
        if named := re.fullmatch(r"(.+\.nc):(\w+)", text, re.IGNORECASE):
            name, variable = named.groups()
        if Path(name).suffix.lower() in FIELD_SUFFIXES and Path(name).is_file():
            return self._file(Path(name), variable, option)
        if not any(_FILE.search(word.strip()) for word in re.split("[(),]", text)):
            return _number_or_text(text)
        if len(items := _unbracketed(text)) > 1:
            rows = [_unbracketed(item) for item in items]
            if [len(row) for row in rows] in ([2, 2], [3, 3, 3]):  # a matrix
                return [[self.value(entry, option) for entry in row] for row in rows]
            return [self.value(item, option) for item in items]
        if not Path(name).is_file():
            raise FileNotFoundError(
                f"There is no file {name!r}. Give a formula, a .npy or .nc file, or an image."
            )
        raise ValueError(f"Cannot read {name}. Give one of: {', '.join(FIELD_SUFFIXES)}.")

    def _file(self, path: Path, variable: str | None, option: str) -> Any:
        from pde_nn.cli.field_files import read_field
        from pde_nn.data.images import SUFFIXES

        cells = None
        if path.suffix.lower() in SUFFIXES:
            if self.dimensions in (1, 3):
                kind = "line" if self.dimensions == 1 else "box"
                raise ValueError(f"{path} is an image, and the grid is a {kind}. Give a .npy file.")
            self.pictured.add(option)
            if self.counts:  # the grid refuses a size that would fill the memory
                cells = Grid((0, 1), (0, 1), self.shape()).shape
        values = read_field(path, cells, variable)
        if not isinstance(values, np.ndarray):
            self.labelled = path
        elif values.ndim and values.shape[-1] >= _FEWEST_CELLS:  # not one vector or matrix
            self.dimensions = self.dimensions or min(values.ndim, 2)
            self.counts = self.counts or values.shape[-self.dimensions :]
        return values


def _boundary(text: str, usual: Any, ndim: int) -> Any:
    """Sides that are not named take the unnamed kinds, or else keep the `usual` ones."""
    sides, kinds = {}, []
    pairs = SIDE_NAMES[:ndim]
    for item in _items(text):
        if named := re.fullmatch(_NAMED, item):
            known = [*(name for pair in pairs for name in pair), OBSTACLES]
            side = check_name("side", named[1].lower(), known)
            if side in sides:
                raise ValueError(f"--boundary {text!r} names the {side} side twice. Give it once.")
            sides[side] = _side(named[2].strip())
        else:
            kinds.append(_side(item))
    groups = pairs if ndim > 1 else [(name,) for name in pairs[0]]
    if len(kinds) not in (0, 1, len(groups)):
        raise ValueError(
            f"--boundary {text!r} has {len(kinds)} kinds. Give 1 or {len(groups)}, or name the "
            'sides, as in "reflecting,left=1,right=outflow".'
        )
    if not kinds and isinstance(usual, dict):
        return usual | sides
    kinds = kinds or [usual]
    both = zip(groups, kinds * (len(groups) // len(kinds)), strict=True)
    return {name: kind for group, kind in both for name in group} | sides


def _side(text: str) -> Any:
    if text[:1] + text[-1:] == "{}":
        parts = (item.partition(":") for item in _items(text[1:-1]))
        return {where.strip(): _side(kind.strip()) for where, _, kind in parts}
    if call := _call("flux", text, ["inflow", "exchange", "outside"]):
        if len(call[0]) + ("inflow" in call[1]) > 1:
            raise ValueError(f'{text!r} is not allowed. Write "flux(2, exchange=5, outside=20)".')
        return Flux(*map(_side, call[0]), **{name: _side(each) for name, each in call[1].items()})
    return _Reader(1, None, ()).value(text, "boundary")


def _call(name: str, text: str, keywords: list[str]) -> tuple[list[str], dict[str, str]] | None:
    """The plain and the named arguments, if the text is a call of that name."""
    if not (call := re.fullmatch(rf"{name}\s*\((.*)\)", text.strip(), re.IGNORECASE)):
        return None
    items = [(item, re.fullmatch(_NAMED, item)) for item in _items(call[1]) if item]
    named = {check_name("argument", k[1].lower(), keywords): k[2].strip() for _, k in items if k}
    return [item for item, is_named in items if not is_named], named


def _is_single(velocity: Any) -> bool:
    return isinstance(velocity, float) or (
        isinstance(velocity, str) and Formula(velocity).count == 1
    )


def _items(text: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items]


def _unbracketed(text: str) -> list[str]:
    """The items of "a,b" or of "(a,b)"."""
    items = _items(text)
    return _items(text[1:-1]) if len(items) == 1 and text[:1] + text[-1:] == "()" else items


def _counts(text: str, dimensions: int | None) -> tuple[int, ...]:
    counts = _numbers("--size", text.lower().replace("x", ","), sorted({1, dimensions or 2}))
    whole = (int(n) if n.is_integer() else n for n in counts)
    return tuple(check_count("--size", n, least=_FEWEST_CELLS) for n in whole)


def _numbers(option: str, text: str, counts: list[int]) -> list[float]:
    """Each may be a formula with no variable, such as 2*pi."""
    unknown = np.array(np.nan)
    try:
        values = [float(value) for value in Formula(text)([unknown] * 3, np.nan)]
    except ValueError:
        values = []
    if len(values) not in counts or not np.isfinite(values).all():
        remedy = f"On a line, give {counts[0]} number(s)."
        if len(counts) > 1:
            remedy = f"Give {' or '.join(map(str, counts))} numbers, with commas between."
        raise ValueError(f"{option} {text!r} is not allowed. {remedy}")
    return values


def _number_or_text(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.strip()
