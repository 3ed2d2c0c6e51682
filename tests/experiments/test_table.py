import dataclasses

import pytest

from gpulab import GpuLabError
from gpulab.experiments import Table

TABLE = Table(
    title="Copies",
    columns={"memory": "", "size": "bytes", "seconds": "s", "rate": "bytes/s", "load": "fraction"},
    rows=(
        {"memory": "pinned", "size": 4096, "seconds": 2e-5, "rate": 2.048e8, "load": 0.99},
        {"memory": "pageable", "size": 4096, "seconds": 1e-5, "rate": 4.096e8, "load": 0.012},
        {"memory": "pinned", "size": 1 << 20, "seconds": 4e-3, "rate": 5e10, "load": 0.0},
    ),
    basis="recorded",
    source="Some GPU",
    notes=("A note.",),
)


def test_text_shows_basis_source_units_and_notes():
    assert str(TABLE).splitlines() == [
        "Copies (recorded on Some GPU)",
        "memory     size  seconds        rate  load",
        "pinned    4 KiB    20 µs  0.205 GB/s   99%",
        "pageable  4 KiB    10 µs   0.41 GB/s  1.2%",
        "pinned    1 MiB     4 ms     50 GB/s    0%",
        "A note.",
    ]


def test_html_keeps_text_as_text():
    evil = "<script>x</script>"
    table = Table(
        title=evil,
        columns={evil: ""},
        rows=({evil: evil},),
        basis="measured",
        source=evil,
        notes=(evil,),
    )
    page = table._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 5


def test_columns_filters_and_order():
    assert TABLE["size"] == [4096, 4096, 1 << 20]
    assert TABLE.where(memory="pinned")["seconds"] == [2e-5, 4e-3]
    assert len(TABLE.where(memory=["pinned", "pageable"], size=4096)) == 2
    assert TABLE.row(memory="pageable")["seconds"] == 1e-5
    assert [row["seconds"] for row in TABLE.sorted_by("rate", reverse=True)] == [4e-3, 1e-5, 2e-5]
    assert TABLE.where(memory="pinned").basis == "recorded"


def test_a_size_can_be_filtered_as_it_was_asked_for():
    assert TABLE.row(size="1MiB")["seconds"] == 4e-3


def test_an_empty_table_prints():
    empty = TABLE.where(memory="managed")
    assert "seconds" in str(empty)
    assert "<tbody></tbody>" in empty._repr_html_()


def test_a_long_table_says_what_it_leaves_out():
    long = dataclasses.replace(TABLE, rows=TABLE.rows * 100)
    assert "180 more rows" in str(long)
    assert long._repr_html_().count("<tr>") == 121


@pytest.mark.parametrize(
    "ask", [lambda: TABLE["time"], lambda: TABLE[0], lambda: TABLE.where(time=1)]
)
def test_a_wrong_column_lists_the_right_ones(ask):
    with pytest.raises(GpuLabError, match="memory, size, seconds"):
        ask()


def test_row_wants_exactly_one():
    with pytest.raises(GpuLabError, match="2 rows match"):
        TABLE.row(memory="pinned")
