"""Runs a page of the manual in the current folder, as its reader would: python run_page.py PAGE LANGUAGE...

Python blocks share one namespace. An `output` block is what the block before it prints, with numbers right
to 5%. A block straight after `<!-- not run: REASON -->` is left out.
"""

import io
import math
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

BLOCK = re.compile(r"(<!-- not run: .+ -->\s*)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def blocks(page):
    """Each as (language, code)."""
    return [block[1:] for block in BLOCK.findall(Path(page).read_text("utf-8")) if not block[0]]


def alike(printed, promised):
    numbers = zip(*(map(float, NUMBER.findall(text)) for text in (printed, promised)), strict=False)
    same_words = NUMBER.sub("#", printed).split() == NUMBER.sub("#", promised).split()
    return same_words and all(math.isclose(*pair, rel_tol=0.05) for pair in numbers)


def run(page, languages):
    namespace, printed, count = {}, None, 0
    for language, code in blocks(page):
        if language == "output" and printed is not None:
            assert alike(printed, code), f"{page} promises\n{code}but prints\n{printed}"
        printed = None
        if language in languages:
            printed, count = _shell(code) if language == "sh" else _python(code, namespace), count + 1
            print(printed, end="")
    assert count, f"{page} has nothing to run"


def _shell(code):
    return subprocess.check_output(["bash", "-eo", "pipefail", "-c", code], text=True)


def _python(code, namespace):
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, namespace)
    return printed.getvalue()


if __name__ == "__main__":
    run(sys.argv[1], sys.argv[2:])
