"""Apache Otava's change points, as a rule for `slower`.

It gets each phase's nightly medians, as logarithms. A finding is a phase whose last change point
goes up by 15% or more. Its p-value is set so that it raises under two false alarms in 100 nights.
"""

from math import log

import numpy as np
from otava.analysis import compute_change_points

from bootlake.check.detector import History

MOST_P = {1: 4e-6, 3: 3e-5, 10: 3e-5}  # by the runs of a night


def slow_phases(history: History) -> set[int]:
    logs = np.log(history.seconds)
    medians = np.array(
        [np.median(logs[history.nights == n], axis=0) for n in np.unique(history.nights)]
    )
    found, most_p = set(), MOST_P[len(logs) // len(medians)]
    for phase, series in enumerate(medians.T):
        # One window holds it all: Otava 0.8 can fail on a point that two windows have found.
        points, _ = compute_change_points(series, 2 * len(series), most_p)
        if points and points[-1].stats.mean_2 - points[-1].stats.mean_1 >= log(1.15):
            found.add(phase)
    return found
