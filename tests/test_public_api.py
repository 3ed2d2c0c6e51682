"""Programs written against a release keep working: public names and parameters only grow.

After adding to the API, record the addition with `python -m tests.test_public_api`.
"""

import importlib
import inspect
import json
from pathlib import Path

import pytest

from gpulab.cli import gpulab as commands

RECORD = Path(__file__).parent / "data" / "public_api.json"
MODULES = ("", ".cuda", ".ops", ".experiments", ".widgets", ".grading", ".grading.classroom")


def parameters(value):
    """Positional names in order, then `*`, then keywords. A trailing `=` marks a default."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    names = {True: [], False: []}
    for each in found:
        optional = each.default is not each.empty or each.kind.name.startswith("VAR")
        names[each.kind >= each.KEYWORD_ONLY].append(each.name + "=" * optional)
    return " ".join([*names[False], "*", *names[True]])


def surface():
    names = {}
    for suffix in MODULES:
        module = importlib.import_module(f"gpulab{suffix}")
        names |= {f"gpulab{suffix}.{n}": parameters(getattr(module, n)) for n in module.__all__}
    for name, command in commands.commands.items():
        flags = (flag for option in command.params for flag in option.opts if flag[0] == "-")
        names |= {f"gpulab {name} {flag}": "" for flag in flags}
    return names


def accepts_old_calls(old, new):
    (old_positional, _, _), (positional, _, _) = old.partition("*"), new.partition("*")
    in_order = positional.replace("=", "").startswith(old_positional.replace("=", ""))
    kept = all(name in new.split() or f"{name}=" in new.split() for name in old.split())
    added = set(new.split()) - set(old.split())
    return in_order and kept and all(name.endswith("=") for name in added)


def test_nothing_recorded_has_been_removed_or_narrowed():
    pytest.importorskip("nbgrader", reason="gpulab.grading.classroom needs nbgrader")
    now, recorded = surface(), json.loads(RECORD.read_text())
    assert [name for name in recorded if name not in now] == []
    assert [name for name, old in recorded.items() if not accepts_old_calls(old, now[name])] == []
    assert [name for name in now if name not in recorded] == [], __doc__


@pytest.mark.parametrize("new", ["y x * k=", "x y *", "x y z * k=", "x y * k", "x * y k="])
def test_a_break_is_noticed(new):
    assert accepts_old_calls("x y * k=", "x y= z= * j= k=")
    assert not accepts_old_calls("x y * k=", new)


if __name__ == "__main__":
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    RECORD.write_text(json.dumps(surface() | recorded, indent=0, sort_keys=True) + "\n")
