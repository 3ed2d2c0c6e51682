import pytest

from gpulab.timeline import Span
from gpulab.timeline.chunks import chunk_numbers

KINDS = {"r": "read", "u": "h2d", "k": "kernel", "d": "d2h", "w": "write", "h": "host"}


def spans_of(program):
    """`u1 k1` is an upload and a kernel on stream 1."""
    return [Span(KINDS[step[0]], int(step[1]), 0, 1) for step in program.split()]


@pytest.mark.parametrize(
    ("program", "chunks"),
    [
        pytest.param("", "", id="nothing"),
        pytest.param("u0 k0 d0 u0 k0 d0", "000111", id="one stream"),
        pytest.param("u0 u0 k0 d0 u0 u0 k0 d0", "00001111", id="two inputs"),
        pytest.param("u1 k1 d1 u2 k2 d2 u1 k1 d1", "000111222", id="depth first"),
        pytest.param("u1 u2 k1 k2 d1 d2 u1 k1 d1", "010101222", id="breadth first"),
        pytest.param("u1 u2 u1 u2 k1 k2 k1 k2", "01230123", id="all uploads first"),
        pytest.param("u1 u1 k2 d3 u1 k2 d3 k2 d3", "010021122", id="a stream for each stage"),
        pytest.param("u1 k0 d1 u2 k0 d2", "000111", id="a launch that names no stream"),
        pytest.param("u0 u0 k1 d1 u0 u0 k2 d2", "00001111", id="uploads that name no stream"),
        pytest.param("u1 k2 d3 u1 k2 d3 h0", "0001110", id="a race with the host"),
        pytest.param("u0 u0 u0", "012", id="uploads alone"),
        pytest.param("r1 u1 k1 d1 w1 r1 u1", "0000011", id="reads and writes"),
    ],
)
def test_chunks_are_inferred_from_the_order_of_issue(program, chunks):
    assert chunk_numbers(spans_of(program)) == list(map(int, chunks))


def test_a_span_keeps_its_own_chunk():
    assert chunk_numbers([Span("h2d", 1, 0, 1, chunk=7), Span("h2d", 1, 1, 2)]) == [7, 0]
