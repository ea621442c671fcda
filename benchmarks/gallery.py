"""Draw the pictures of docs/gallery.md. Name some, such as disc.png, to draw those alone."""

import sys
import tempfile

from common import ROOT

from tests.examples.gallery import FIGURES, draw, pictures

if __name__ == "__main__":
    FIGURES.mkdir(exist_ok=True)
    for name in sys.argv[1:] or pictures():
        with tempfile.TemporaryDirectory() as folder:
            draw(name, folder).save(FIGURES / name, optimize=True)
        print("wrote", (FIGURES / name).relative_to(ROOT))
