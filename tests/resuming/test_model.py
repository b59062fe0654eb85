"""Random users against the model: every import gives the model's rows, or stops where the rules say."""

from collections import Counter

import pytest

from tests.resuming.user import User

STEPS = 50
SHORT_RUN, LONG_RUN = range(9), range(9, 216)


@pytest.mark.parametrize("seed", [*SHORT_RUN, *(pytest.param(seed, marks=pytest.mark.slow) for seed in LONG_RUN)])
def test_a_random_user(world, record_property, seed):
    seen = Counter()
    user = User(world, seed, seen)
    try:
        for _ in range(STEPS):
            user.step()
    except Exception as error:
        error.add_note("\n".join(user.transcript))
        raise
    finally:
        user.reopen()
    record_property("seen", dict(seen))
    assert seen["smaller imports"] + seen["imports past a row group"] > 0
