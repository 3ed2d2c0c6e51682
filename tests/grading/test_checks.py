"""The library itself: its inputs, its verdicts and its messages."""

import hashlib
import json
import sys
import warnings
from importlib import resources

import numpy as np
import pytest

import gpulab
from gpulab import cuda, grading
from gpulab.grading.comparing import difference
from gpulab.grading.diagnoses import DIAGNOSES, key_for
from gpulab.grading.evidence import COUNTS
from gpulab.grading.hints import KINDS


@cuda.jit
def double(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


def failure_of(test, **options):
    with pytest.raises(grading.CheckError) as caught:
        grading.check(test, **options)
    return caught.value


def draws(**options):
    drawn = []

    def test(trial):
        drawn.append((trial.size(100, 5000), float(trial.number()), *trial.floats(2)))
        trial.call(int).require(True, "")

    grading.check(test, trials=20, **options)
    return drawn


def test_the_profile_is_frozen():
    """Another profile would move grades. It needs another name, and then another hash here."""
    profile = json.loads(resources.files(grading).joinpath("profile.json").read_bytes())
    digest = hashlib.sha256(json.dumps(profile, sort_keys=True).encode()).hexdigest()
    assert (grading.PROFILE_NAME, digest[:16]) == ("h200-grading-1", "59ccae49efdd50fa")
    assert (profile["edits"], profile["recordings"]) == ([], {})


def test_grades_ignore_the_current_device(device):
    seen = []

    def test(trial):
        run = trial.call(cuda.to_device, trial.floats(1000))
        seen.append((cuda.get_current_device().name, run.seconds))
        run.at_most(copies=1)

    grading.check(test, trials=2)
    assert seen == [(f"virtual {grading.PROFILE_NAME}", seen[0][1])] * 2
    assert grading.PROFILE_NAME not in cuda.get_current_device().name


def test_hidden_inputs_follow_the_seed_and_visible_ones_do_not(monkeypatch):
    monkeypatch.delenv(grading.SEED_VARIABLE, raising=False)
    visible, unset = draws(), draws(hidden=True)
    monkeypatch.setenv(grading.SEED_VARIABLE, "any text, même ça")
    seeded = draws(hidden=True)
    assert (draws(), draws(hidden=True)) == (visible, seeded)
    assert len({*visible, *unset, *seeded}) == 60


def test_sizes_are_ragged_and_never_both_visible_and_hidden():
    visible, hidden = ({draw[0] for draw in draws(hidden=choice)} for choice in (False, True))
    assert not visible & hidden
    assert all(100 <= n < 5000 and all(n % k for k in range(2, 100)) for n in visible | hidden)


@pytest.mark.parametrize(
    ("got", "expected", "says"),
    [
        ([1, np.nan, 3], [1.0, 2, 3], "Expected y[1] to be 2, got nan. 1 of 3 items is wrong. NaN"),
        ([np.nan], [np.nan], "got nan"),
        ([1e30], [np.inf], "to be inf"),
        ([1, 2, 0, 0], [1.0, 2, 3, 4], "Only the last 2 of 4 items are wrong"),
        ([1, 2, 0, 0, 0], [1.0, 2, 3, 4, 5], "Only the first 2 of 5 items are right."),
        ([1e9, 1.01, 1], [1e9, 1, 1], "Expected y[1] to be 1, got 1.01"),
        ([2**40 + 1], [2**40], "got 1099511627777"),
        (2.0, [2.0, 2.0], "to be an array of shape (2,), got 2"),
        (None, 2.5, "Expected y to be 2.5, got None."),
        ([[1], [2, 3]], [1, 2], "got [[1], [2, 3]]"),
    ],
)
def test_a_difference_is_described(got, expected, says):
    assert says in difference(got, expected, "y", 1e-4).problem


def test_rounding_is_no_difference():
    x = np.random.default_rng(0).standard_normal((1000, 500)).astype(np.float32)
    assert difference(x.cumsum(axis=1)[:, -1], x.sum(axis=1, dtype=float), "y", 1e-4) is None
    assert difference([np.inf, 1], [np.inf, 1], "y", 0) is None


def test_a_failure_says_goal_input_problem_line_and_advice():
    def test(trial):
        """It triples.

        Is two three?
        """
        x = np.ones(5, np.float32)
        trial.launch(double, 1, 32, x).expect(x, [3.0] * 5, "x")

    assert failure_of(test, hidden=True)._render_traceback_() == [
        "Not done yet.",
        "  Goal:    It triples.",
        "  Input:   double[1, 32](x=float32[5])  (a hidden input)",
        "  Problem: Expected x[0] to be 3, got 2. Every item is wrong.",
        f"  Look at: test_checks.py, line {double.py_func.__code__.co_firstlineno + 4}: x[i] *= 2",
        "  Think:   Is two three?",
    ]


@pytest.mark.parametrize(
    ("answer", "think"),
    [
        (lambda: [1, 2, 0], "The tail."),
        (lambda: [0, 2, 3], "A value."),
        (lambda: [np.nan, 2, 3], "A value."),
        (lambda: [3, 2, 1], "Backwards."),
        (lambda: [1, 2], "The docstring."),
        (lambda: None, ""),
        (lambda: np.arrange(3), ""),
        (lambda: int("three"), ""),
    ],
)
def test_the_closest_hint_is_shown_and_a_slip_gets_none(answer, think):
    def test(trial):
        """It counts.

        The docstring.
        """
        trial.hint(value="Replaced.", tail="The tail.")
        trial.hint(value="A value.")
        run = trial.call(answer)
        run.expect(run.value, [1, 2, 3], mistakes={"Backwards.": [3, 2, 1]})

    assert failure_of(test).think == think


def test_every_count_can_be_read_and_given_a_hint():
    names = set()

    def test(trial):
        for run in (trial.call(int), trial.launch(double, 1, 1, np.ones(1))):
            names.update(run._evidence.counts())
        run.require(run.count("sectors") == 2, "")

    grading.check(test)
    assert names == set(COUNTS)


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (lambda: np.zeros(3).reshape(2), "ValueError: cannot reshape"),
        (lambda: sys.exit(0), "SystemExit: 0"),
        (lambda: {}["x" * 10**6], "KeyError"),
    ],
)
def test_any_error_becomes_a_short_failure_with_the_learners_line(answer, says):
    message = str(failure_of(lambda trial: trial.call(answer)))
    assert says in message
    assert "(lambda: " in message.partition("Look at:")[2]
    assert len(message) < 2500


def test_a_warning_does_not_reach_stderr_where_nbgrader_would_count_it(capsys):
    def noisy():
        print(warnings.formatwarning("careful", UserWarning, "cell", 1), file=sys.stderr)
        return 1

    def test(trial):
        run = trial.call(noisy)
        run.expect(run.value, 1)

    grading.check(test)
    output = capsys.readouterr()
    assert "careful" in output.out
    assert output.err == ""


def test_only_the_call_is_counted():
    def answer(x):
        for _ in range(3):
            double.forall(x.size)(cuda.device_array(1000, np.float32))

    def test(trial):
        run = trial.call(answer, cuda.to_device(trial.floats(1000)))
        counts = {"allocations": 3, "device_bytes": 4000, "launches": 3, "copies": 0, "waits": 0}
        run.at_most(**counts)
        run.at_least(**counts)

    grading.check(test)


@pytest.mark.parametrize(("in_default_stream", "lone"), [(False, 0), (True, 2)])
def test_a_kernel_is_lone_if_no_copy_runs_beside_it(in_default_stream, lone):
    def answer(host):
        for half in np.split(host, 2):
            stream = cuda.stream()
            x = cuda.to_device(half, stream)
            double.forall(x.size, stream=0 if in_default_stream else stream)(x)
        x.copy_to_host(half, stream)
        cuda.to_device(host[: 10**7], cuda.stream())
        cuda.synchronize()

    def test(trial):
        with trial.dry_run():
            run = trial.call(answer, cuda.pinned_array(10**8, np.float32))
        run.require(run.count("lone_kernels") == lone, str(run.count("lone_kernels")))

    grading.check(test, trials=1)


@cuda.jit
def doubled(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = 2 * x[i]


def into_an_old_result(x):
    out = 2 * x
    doubled.forall(x.size)(x, out)
    return out


def beside_an_idle_kernel(x):
    out = 2 * x
    doubled.forall(1)(x[:0], out)
    return out


def test_a_kernel_must_make_the_result_but_may_overwrite_an_equal_one():
    def test_of(answer):
        def test(trial):
            run = trial.call(answer, trial.floats(100))
            run.made_by_kernels(run.value)

        return test

    grading.check(test_of(into_an_old_result))
    assert "computed on the host" in failure_of(test_of(beside_an_idle_kernel)).problem


def test_a_test_that_states_nothing_is_refused():
    with pytest.raises(gpulab.GpuLabError, match="states nothing"):
        grading.check(lambda trial: trial.call(int))


@pytest.mark.parametrize("options", [{"trials": 0}, {"trials": "3"}])
def test_a_check_with_no_trials_is_refused(options):
    with pytest.raises(gpulab.GpuLabError, match="number of trials"):
        grading.check(lambda trial: None, **options)


@pytest.mark.parametrize(
    ("test", "says"),
    [
        (lambda trial: trial.call(int).at_most(sectors=1), "no count 'sectors'. Use copies"),
        (lambda trial: trial.call(int).at_most(copies=np.nan), "Expected at most nan"),
        (
            lambda trial: trial.launch(double, 1, 1, np.ones(1)).made_by_kernels(0),
            "from trial.call",
        ),
        (lambda trial: trial.hint(rase=""), "of the kind 'rase'. Use value"),
        (lambda trial: trial.size(24, 28), "Widen the range"),
        (lambda trial: trial.launch(lambda x: x, 1, 1, 0), "Put @cuda.jit"),
    ],
)
def test_misuse_fails_and_names_the_cure(test, says):
    assert says in " ".join(str(failure_of(test)).split())


def answer_of_another_namespace():
    return eval("lambda: 1 / 0", {})


@pytest.mark.parametrize(
    ("test", "diagnosis"),
    [
        (lambda trial: trial.floats(3)[5], "broken_check"),
        (lambda trial: trial.call(int).at_mots(copies=1), "broken_check"),
        (lambda trial: trial.call(int).at_most(copys=1), "broken_check"),
        (lambda trial: trial.call(int), "broken_check"),
        (lambda trial: answer_of_another_namespace()(), "error"),
        (lambda trial: trial.call(int).value.shape, "error"),
        (lambda trial: trial.launch(int, 1, 1), "error"),
        (lambda trial: trial.call(eval("missing")), "undefined"),
    ],
)
def test_a_fault_is_the_checks_own_only_if_no_answer_can_have_caused_it(test, diagnosis):
    failure = failure_of(test)
    assert failure.diagnosis == diagnosis
    assert ("Tell your instructor" in str(failure)) == (diagnosis == "broken_check")


def test_every_kind_of_failure_has_a_diagnosis():
    assert {key_for(kind) for kind in KINDS if kind != "bad_value"} <= DIAGNOSES.keys() - {"error"}


def test_launches_that_are_each_short_enough_share_one_budget():
    @cuda.jit
    def dawdle(x):
        for _ in range(100):
            x[cuda.grid(1)] += 1

    def test(trial):
        trial.launch(dawdle, 1, 32, np.zeros(32)).at_least(requests=1)

    grading.check(test, trials=1, steps=50_000)
    assert failure_of(test, trials=20, steps=50_000).diagnosis == "stopped"
    assert failure_of(test, trials=1, steps=100).diagnosis == "stopped"


@pytest.mark.parametrize(
    "test",
    [
        lambda trial: trial.launch(double, 1, 32, np.ones(999)[::32]).at_most(sectors=1),
        lambda trial: trial.call(cuda.to_device, np.ones(9)).within(1.1, 1e-9, "a nanosecond"),
    ],
)
def test_a_budget_that_is_broken_comes_with_a_picture(test):
    (chart,) = failure_of(test).picture()
    assert chart.boxes
