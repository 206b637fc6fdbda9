"""The manual's pages, which a wheel carries with it."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_IS_SHIPPED = (_PACKAGE / "manual").is_dir()
# In a checkout they are beside the package.
FOLDER = _PACKAGE / "manual" if _IS_SHIPPED else _PACKAGE.parent / "docs"
README = (FOLDER if _IS_SHIPPED else FOLDER.parent) / "README.md"


def pages() -> dict[str, str]:
    """By its name, each one's Markdown: the README's, and then the rest in the order of its table."""
    if not README.is_file():
        return {}
    readme = README.read_text(encoding="utf-8").replace("](docs/", "](")
    table = readme.rpartition("## Manual")[2]
    others = sorted(set(FOLDER.glob("*.md")) - {README}, key=lambda path: len(table.partition(f"({path.name}")[0]))
    return {README.stem: readme} | {path.stem: path.read_text(encoding="utf-8") for path in others}
