"""A short run of `python -m tests.chaos.lake`."""

from contextlib import ExitStack

from tests.chaos.lake import Trial


def test_faults_lose_and_repeat_nothing(world, lake):
    with ExitStack() as cleanup:
        trial = Trial(world, lake, seed=7, cleanup=cleanup)
        trial.run(faults=25)

    assert len(+trial.faults) >= 4
