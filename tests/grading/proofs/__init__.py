"""Other answers to every task: NOTEBOOK.toml has a table for each. See docs/exercises.md."""

import functools
import tomllib
from pathlib import Path

PROOFS = Path(__file__).parent


@functools.cache
def proofs_in(notebook):
    path = PROOFS / f"{notebook}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}


def proof_of(task):
    return proofs_in(task.notebook).get(task.name, {})


def styles_of(task):
    return proofs_in(f"styles/{task.notebook}").get(task.name, [])


def wrong_answer(task, wrong):
    """A mended definition comes last in its cell, so a change is made to the last match."""
    if "code" in wrong:
        return wrong["code"]
    source = task.solution
    for old, new in zip(wrong["change"][::2], wrong["change"][1::2], strict=True):
        before, found, after = source.rpartition(old)
        assert found, f"The solution no longer holds {old!r}."
        source = before + new + after
    return source
