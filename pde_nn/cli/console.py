"""Printing to a console or a pipe whose encoding lacks some characters, as Windows' do."""

import codecs
import io
import sys

SPELLINGS = str.maketrans({"σ": "sigma", "−": "-", "≤": "<=", "≥": ">=", "±": "+/-", "×": "x"})


def print_any_character() -> None:
    """What the encoding lacks is spelt out, or else escaped."""
    codecs.register_error("pde-nn", _spelt_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="pde-nn")


def _spelt_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(SPELLINGS)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end
