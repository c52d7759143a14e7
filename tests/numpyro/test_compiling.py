import time

import jax
import numpy as np
import numpyro
from numpyro import handlers

from pacsquared.numpyro._compiling import jit, side_by_side


def test_threads_keep_the_callers_precision_and_do_not_see_each_others_sites():
    def work(name):
        seen = []

        def run(value):
            with handlers.trace() as trace:
                time.sleep(0.05)  # Long enough for the other thread to enter its own trace.
                numpyro.deterministic(name, value)
                time.sleep(0.05)
            seen.extend(trace)
            return value

        return seen, jit(run)(np.zeros(1)).dtype

    with jax.enable_x64(True):
        found = side_by_side(work, [("a",), ("b",)], 2)
    assert found == [(["a"], np.float64), (["b"], np.float64)]
