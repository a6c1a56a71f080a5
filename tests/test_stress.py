"""One seed of the stress cases; benchmarks/stress.py runs five."""

import pytest
from problems import SOLVERS
from stress_cases import INSEPARABLE, solve_and_check, stress_cases


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", stress_cases(0))
def test_the_answer_is_right_and_silent(name, solver, capfd, recwarn):
    solution = solve_and_check(name, 0, solver)
    assert (solution is None) == (name in INSEPARABLE)
    assert capfd.readouterr() == ("", "") and not recwarn.list
    if name.startswith("control"):
        assert not solution.attempt.rescued
