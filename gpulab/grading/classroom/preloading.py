"""Imported by the fork server, so that no submission's process repeats this work."""

import nbformat
from nbformat import v4
from sqlalchemy.orm import configure_mappers

configure_mappers()
# nbformat compiles its schemas at their first use.
_cell = v4.new_code_cell(outputs=[v4.new_output("stream"), v4.new_output("display_data")])
for _relaxed in (False, True):
    nbformat.validate(
        v4.new_notebook(cells=[_cell, v4.new_markdown_cell()]), relax_add_props=_relaxed
    )
