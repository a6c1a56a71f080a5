"""Makes examples/notebooks/ from the lessons, which are its only source. Run it as `python docs/make_notebooks.py`."""

from pathlib import Path

import jupytext

EXAMPLES = Path(__file__).parents[1] / "examples"


def home_of(lesson: Path) -> Path:
    return EXAMPLES / "notebooks" / f"{lesson.stem}.ipynb"


def notebook_of(lesson: Path) -> str:
    """The notebook's text, which depends on nothing but the lesson."""
    notebook = jupytext.read(lesson, fmt="py:percent")
    notebook.metadata = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
    for place, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{place}", {}
    return jupytext.writes(notebook, fmt="ipynb") + "\n"


if __name__ == "__main__":
    for lesson in sorted(EXAMPLES.glob("[0-9]*.py")):
        home_of(lesson).write_text(notebook_of(lesson), encoding="utf-8")
