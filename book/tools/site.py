"""Run the notebooks against the library and build the site, with warnings as errors.

The work is done on a copy under book/_build, so no stored notebook changes.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from joblib import Parallel, delayed
from nbclient.exceptions import CellExecutionError

from book.tools import execute, published
from book.tools.extension import MATHJAX
from book.tools.pages import ROOT, Page, all_pages, save

BUILD = ROOT / "book" / "_build"
_COPY = BUILD / "source"
_MATHJAX_PACKAGE = "mathjax@3.2.2"


def fetch_mathjax() -> None:
    """Get MathJax from npm, once, so that the site shows its formulas without a network."""
    target = ROOT / "book" / "_extra" / MATHJAX
    if target.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        command = [shutil.which("npm") or "npm", "pack", "--silent", _MATHJAX_PACKAGE]
        try:
            subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)
        except (OSError, subprocess.SubprocessError):
            print("npm could not fetch MathJax, so the site's formulas will need a network.")
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            for name in ("LICENSE", f"es5/{target.name}"):
                content = package.extractfile(f"package/{name}").read()
                target.with_name(Path(name).name).write_bytes(content)


def copy_sources() -> None:
    shutil.rmtree(BUILD, ignore_errors=True)
    for folder in ("book", "exercises"):
        skipped = shutil.ignore_patterns("_build", "tools", ".*")
        shutil.copytree(ROOT / folder, _COPY / folder, ignore=skipped)


def rerun(page: Page) -> None:
    """Replace the copy of a notebook with a fresh run of its source."""
    try:
        save(execute.run(page), _COPY / page.executed.relative_to(ROOT))
    except CellExecutionError as error:
        raise SystemExit(f"{page} failed:\n{error}") from None
    print(f"Ran {page}", flush=True)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", action="store_true", help="use the stored outputs")
    options = parser.parse_args(arguments)
    fetch_mathjax()
    copy_sources()
    if not options.stored:
        # Threads will do: each only waits for its own kernel.
        Parallel(n_jobs=-1, prefer="threads")(map(delayed(rerun), all_pages()))
    published.write(_COPY)
    builder = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    flags = ["--warningiserror", "--keep-going", "--quiet", "--path-output", str(BUILD.parent)]
    return subprocess.run([*builder, str(_COPY / "book"), *flags], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
