"""A warp's steps are recorded truly, whatever the kernel does and whatever compiled it."""

from types import SimpleNamespace

import numpy as np
import pytest

import gpulab
from gpulab import simt
from gpulab.errors import RaceError
from gpulab.lines import SourceLine
from gpulab.simt.runtime import access, barriers
from gpulab.simt.runtime.debug_info import DebugInfo
from gpulab.simt.runtime.memory import Address, allocate
from gpulab.simt.runtime.program import Program
from gpulab.simt.runtime.sites import Dependence, Site, StatementCost
from tests.simt.programs import PROGRAMS
from tests.simt.snippets import function, kernel

ALL = tuple(range(32))
EVEN, ODD = ALL[::2], ALL[1::2]


def replay(body, grid=1, block=32, x=None, **names):
    x = np.arange(64, dtype=np.int32) if x is None else x
    return simt.replay_kernel(kernel(body, **names), grid, block, x)


def path(steps):
    return [(step.line.number, step.active) for step in steps]


def test_branches_run_in_turn_and_a_dead_variable_keeps_each_lanes_value():
    body = """
    t = cuda.threadIdx.x
    for k in range(2):
        if (t + k) % 2:
            v = 5
        else:
            v = 3
    x[t] = t
    """
    steps = replay(body).warp(0, 0).steps
    turns = [[(3, ALL), (4, ALL), (5, a), (7, b)] for a, b in ((ODD, EVEN), (EVEN, ODD))]
    assert path(steps) == [(2, ALL), *turns[0], *turns[1], (8, ALL)]
    assert steps[3].variables["v"] == dict.fromkeys(ODD, 5)
    assert steps[-1].variables["v"] == {lane: 3 if lane % 2 else 5 for lane in ALL}


def test_lanes_leave_a_loop_one_by_one_and_its_test_has_a_step():
    body = "i = cuda.threadIdx.x\nwhile x[i] < 2:\n    i += 1"
    steps = replay(body, block=3).warp(0, 0).steps
    tests = [step.accesses[0].indices for step in steps if step.accesses]
    assert tests == [{0: (0,), 1: (1,), 2: (2,)}, {0: (1,), 1: (2,)}, {0: (2,)}]
    assert {step.line.number for step in steps if step.accesses} == {3}
    assert [step.active for step in steps if step.line.number == 4] == [(0, 1), (0,)]
    assert steps[-1].variables["i"] == {0: 2, 1: 2, 2: 2}


def test_a_call_is_stepped_into_and_each_has_its_own_variables():
    clip = simt.Kernel(function("if v > 1:\n    w = 1\n    return w\nreturn v", "v"), device=True)
    run = replay("t = cuda.threadIdx.x\nx[t] = f(t) + f(0)", block=4, f=clip)
    steps = run.warp(0, 0).steps
    assert [(len(step.callers), step.line.number) for step in steps] == [
        *[(0, 2), (0, 3), (1, 2), (1, 3), (1, 4), (1, 5)],
        *[(0, 3), (1, 2), (1, 5), (0, 3)],
    ]
    assert steps[5].variables["return"] == {0: 0, 1: 1, 2: 1, 3: 1}
    assert list(steps[7].variables) == ["v"]
    assert list(steps[-1].variables) == ["t"]
    assert steps[-1].accesses[0].values == {0: 0, 1: 1, 2: 1, 3: 1}
    assert run.listing(steps[3].line)[2].text == "        w = 1"


def test_a_partial_warp_of_a_2d_block_with_an_early_return():
    body = "c, r = cuda.grid(2)\nif c >= 18:\n    return\nx[r, c] = r"
    steps = replay(body, (2, 2), (10, 4), np.zeros((8, 18))).warp(3, 1).steps
    assert path(steps) == [(2, ALL[:8]), (3, ALL[:8]), (4, (6, 7)), (5, ALL[:6])]
    assert steps[-1].returned == (6, 7)
    assert steps[-1].accesses[0].addresses == {n: (7 * 18 + 12 + n) * 8 for n in range(6)}


def test_shared_memory_is_the_blocks_own_as_it_was_at_each_step():
    body = """
    s = cuda.shared.array(0, np.int32)
    t = cuda.threadIdx.x
    if t < 40:
        s[t] = -cuda.blockIdx.x
    cuda.syncthreads()
    cuda.atomic.add(s, 0, 1)
    """
    run = simt.replay_kernel(kernel(body), 3, 64, np.zeros(1), shared_bytes=48 * 4)
    _, _, before, stored, barrier, added = steps = run.warp(1, 0).steps
    assert [step.barrier for step in steps] == [step is barrier for step in steps]
    assert (before.shared["s"].writers == -1).all()
    assert stored.shared["s"].writers.tolist() == [*range(40), *[-1] * 8]
    assert (stored.shared["s"].items[0], added.shared["s"].items[0]) == (-1, 63)
    assert (added.accesses[0].kind, added.accesses[0].addresses[5]) == ("atomic", 0)


def test_filling_an_array_is_one_step():
    steps = replay("a = cuda.local.array(20, np.int32)\na[:] = 7").warp(0, 0).steps
    assert path(steps) == [(2, ALL), (3, ALL)]
    assert (len(steps[1].accesses), steps[1].accesses_left_out, steps[1].variables) == (8, 12, {})


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("x[i] = 1", simt.OutOfBoundsError),
        ("while x[i] > 99: pass", simt.OutOfBoundsError),
        ("assert i < 0", simt.KernelRaisedError),
        ("x[0] = s[0]", simt.UninitializedReadError),
        ("cuda.syncthreads()", simt.BarrierError),
        ("while x[0] == 0: i += 1", simt.WorkBudgetError),
    ],
)
def test_a_fault_is_found_in_the_guilty_block_warp_and_lane(line, kind):
    body = f"s = cuda.shared.array(1, np.int32)\ni = cuda.grid(1)\nif i == 37 * 96 + 70:\n {line}"
    with gpulab.work_budget(2e6):
        run = replay(body, 50, 96)
    block, warp, step, lane = run.fault
    assert (type(run.error), block, warp, lane) == (kind, 37, 2, 6)
    assert path(run.warp(37, 2).steps)[step] == (5, (6,))
    assert run.earlier_access is None
    assert run.warp(37, 0).interrupted


def test_both_accesses_of_a_race_are_found():
    body = """
    s = cuda.shared.array(64, np.int32)
    t = cuda.threadIdx.x
    for k in range(t % 32 * 2, t % 32 * 2 + 2):
        if t >= 32:
            s[k] = k
    x[t] = s[6]
    """
    run = replay(body, 1, 64)
    assert isinstance(run.error, RaceError)
    assert (run.fault.warp, run.fault.lane) == (0, 0)
    block, warp, step, lane = run.earlier_access
    assert (warp, lane) == (1, 3)
    assert run.warp(block, warp).steps[step].accesses[0].indices[3] == (6,)


def test_a_store_that_races_is_not_shown_as_made():
    run = replay("s = cuda.shared.array(1, np.int32)\ns[0] = cuda.threadIdx.x")
    assert run.warp(0, 0).steps[-1].shared["s"].writers.tolist() == [-1]
    assert run.earlier_access.step == run.fault.step


@pytest.mark.parametrize("items", [1500, 1400])
def test_the_cap_keeps_the_first_steps_and_the_fault(items):
    run = replay("for k in range(1500):\n    v = x[k]", x=np.arange(items))
    recording, faults = run.warp(0, 0), items < 1500
    assert recording.capped
    assert len(recording.steps) == simt.MOST_STEPS + faults
    last = recording.steps[-1].variables
    assert (last["k"][0], last["v"][0]) == ((1400, 1399) if faults else (999, 999))


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_any_legal_kernel_can_be_stepped_through_and_its_arrays_are_left_alone(program):
    args = program.fresh_args()
    launch = program.kernel, program.grid, program.block, *args
    run = simt.replay_kernel(*launch, shared_bytes=program.shared_bytes)
    assert run.error is None
    assert not run.warp(0, 0).interrupted
    steps = run.warp(0, 0).steps
    assert steps[0].line.text in [line.text.strip() for line in run.listing(steps[0].line)]
    for before, after in zip(program.args, args, strict=True):
        if isinstance(before, np.ndarray) and not before.dtype.names:
            np.testing.assert_array_equal(after, before)


def assembly(*, barrier):
    """A front end of four instructions, whose registers change in place. It reverses a block."""
    texts = ["mov %r, %tid", "st [tile + %r], %r", "bar" if barrier else "nop", "ld %r, [63 - %r]"]
    lines = [SourceLine("tiny.s", number, text) for number, text in enumerate(texts, 1)]
    mov, st, bar, ld = map(StatementCost, lines)
    item = np.dtype(np.int64)

    def entry(machine):
        tile, r = allocate(machine.batch, "shared", 512, 8), np.zeros(machine.batch.shape, item)
        view = SimpleNamespace(array=tile, item=item, offset=tile.origin, shape=(64,), strides=(1,))
        machine.variables.update({0: r, 1: view})

        def at(cost, kind, index):
            site = Site(cost.line, Dependence.NONE, "tile", kind)
            return machine, site, Address(tile, item, tile.origin + index, [index])

        machine.spend(mov)
        r[:] = machine.batch.columns
        machine.spend(st)
        access.store(*at(st, "store", r), r)
        machine.spend(bar)
        if barrier:
            barriers.block_barrier(machine, Site(bar.line, Dependence.NONE))
        machine.spend(ld)
        r[:] = access.load(*at(ld, "load", 63 - r))

    def assigned(statement, registers):
        if statement is None:
            return {"tile": registers[1]}
        return {"%r": registers[0]} if statement in (mov, ld) else {}

    debug = DebugInfo(assigned, lambda: [lines])
    return Program("tiny", lambda args, buffers: entry, {}, shared_bytes=512, debug=debug)


def test_another_front_ends_program_is_stepped_through():
    run = simt.replay_kernel(assembly(barrier=True), 2, 64)
    steps = run.warp(1, 1).steps
    assert [step.line for step in steps] == run.listing(steps[0].line)
    assert [step.variables["%r"][0] for step in steps] == [32, 32, 32, 31]
    assert [step.barrier for step in steps] == [False, False, True, False]
    assert steps[1].shared["tile"].items.tolist() == list(range(64))
    racing = simt.replay_kernel(assembly(barrier=False), 2, 64)
    assert (racing.fault, racing.earlier_access) == ((0, 0, 3, 0), (0, 1, 1, 31))
