"""Build the manual as a searchable site, in build/site. A broken link fails the build.

The pages link to files all over the repository, so that they also read well as plain Markdown.
They are gathered with those files in build/manual first.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from latex2mathml.converter import convert

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)#"]+)')
CODE_OR_FORMULA = re.compile(r"```.*?```|`[^`]*`|(\$\$?)(.+?)\1", re.DOTALL)


def as_mathml(found: re.Match[str]) -> str:
    """Return a formula as MathML, which browsers show without a script or a font to fetch."""
    if found[1] is None:
        return found[0]
    mathml = convert(found[2], display="block" if found[1] == "$$" else "inline")
    if found[1] != "$$":  # at the start of a line, a bare math tag would end its paragraph
        mathml = f"<span>{mathml}</span>"
    return re.sub(r"[][*_|\\]", lambda mark: f"&#{ord(mark[0])};", mathml)


def gather(file: Path, gathered: set[Path]) -> None:
    """Copy a file into build/manual, and then all that it links to."""
    gathered.add(file)
    copy = BUILD / "manual" / file.relative_to(ROOT)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix != ".md":
        shutil.copyfile(file, copy)
        return
    text = file.read_text(encoding="utf-8")
    copy.write_text(CODE_OR_FORMULA.sub(as_mathml, text), encoding="utf-8")
    for link in LINK.findall(text):
        if not (target := (file.parent / link).resolve()).is_file():
            raise SystemExit(f"{file.relative_to(ROOT)} links to {link}, which is not a file.")
        if target not in gathered:
            gather(target, gathered)


if __name__ == "__main__":
    shutil.rmtree(BUILD / "manual", ignore_errors=True)
    gather(ROOT / "README.md", set())
    config = shutil.copy(ROOT / "docs/zensical.toml", BUILD)
    build = [sys.executable, "-m", "zensical", "build", "--clean", "--strict", "-f", config]
    sys.exit(subprocess.run(build, check=False).returncode)
