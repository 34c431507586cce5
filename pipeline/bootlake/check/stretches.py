"""Cut a phase's nights into stretches with one level each, or find that they are a steady climb."""

from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from bootlake.check.significance import Floats, Integers
from bootlake.check.spreads import mean_level

# Misfits and costs are in squared spreads. One odd night is no stretch, however odd: it takes two
# at either end of the history, and three in its midst.
MOST_MISFIT, COST_OF_A_CUT = 9.0, 10.5
SHORTEST_DRIFT = 5  # nights
# A high step, and a steep climb, are mostly steps, and get a lead over a drift for that.
HIGH_STEP, STEEP_CLIMB, LEAD = log(1.33), 0.025, 7.0


class Stretch(NamedTuple):
    start: int  # the index of its first night
    end: int  # that of the first night after it
    level: float


def stretches(levels: Floats, variances: Floats) -> list[Stretch]:
    """The cuts that fit best, by Viterbi's algorithm. Any night's level can be a stretch's."""
    # [night, level]: the least cost of the nights so far, if they end at that level.
    costs = np.minimum((levels[:, None] - levels) ** 2 / variances[:, None], MOST_MISFIT)
    with_a_cut = np.zeros(len(levels))
    for night in range(1, len(levels)):
        with_a_cut[night] = costs[night - 1].min() + COST_OF_A_CUT
        costs[night] += np.minimum(costs[night - 1], with_a_cut[night])
    cuts, level = [len(levels)], costs[-1].argmin()
    for night in reversed(range(1, len(levels))):
        if costs[night - 1, level] > with_a_cut[night]:
            cuts.append(night)
            level = costs[night - 1].argmin()
    found = _between([0, *reversed(cuts)], levels, variances)
    return _between(_with_erratic_nights(found, levels, variances), levels, variances)


def _between(cuts: list[int], levels: Floats, variances: Floats) -> list[Stretch]:
    return [
        Stretch(start, end, mean_level(levels[start:end], variances[start:end]))
        for start, end in pairwise(cuts)
    ]


def _with_erratic_nights(found: list[Stretch], levels: Floats, variances: Floats) -> list[int]:
    """The cuts. Slow nights can differ too much to fit one level, and are a stretch even so."""
    scores = (levels - level_of_each_night(found)) / np.sqrt(variances)
    gains = np.minimum(np.maximum(scores, 0) ** 2, MOST_MISFIT) - MOST_MISFIT / 3
    cuts = [0]
    for stretch, later in zip(found, [*found[1:], None], strict=True):
        # What is gained by cutting off none of its last nights, one, two, and so on.
        totals = np.cumsum([0, *gains[stretch.start + 1 : stretch.end][::-1]])
        earlier_end = stretch.end - int(totals.argmax())
        if later:
            cuts.append(earlier_end if later.level > stretch.level else stretch.end)
        else:
            cuts += [earlier_end, stretch.end] if totals.max() > COST_OF_A_CUT else [stretch.end]
    return cuts


def level_of_each_night(found: list[Stretch]) -> Floats:
    return np.repeat([each.level for each in found], [each.end - each.start for each in found])


def likeliest_onset(levels: Floats, variances: Floats, old: float, new: float) -> int:
    """The index of the night that is most likely within one night of the step from old to new."""
    old_misfits, new_misfits = (
        np.minimum((levels - level) ** 2 / variances, MOST_MISFIT) for level in (old, new)
    )
    new_misfits[(old_misfits == MOST_MISFIT) & (levels > old)] = 0  # slow nights can be erratic
    gains = (old_misfits - new_misfits)[::-1].cumsum()[::-1]
    chances = np.exp((gains - gains.max()) / 2)
    return int(np.convolve(chances, [1, 1.05, 1])[1:-1].argmax())


def drift_start(
    nights: Integers, levels: Floats, variances: Floats, stairs: list[Stretch]
) -> int | None:
    """The index of the night on which a steady climb began, if that fits better than the stairs."""
    stepped, reach = level_of_each_night(stairs), np.sqrt(MOST_MISFIT * variances)
    levels = np.clip(levels, stepped - reach, stepped + reach)
    # A step can be put wherever the noise suits it, and each further one must earn that.
    least_misfit = ((levels - stepped) ** 2 / variances).sum() + 5 * (len(stairs) - 2)
    is_high = len(stairs) == 2 and stairs[1].level - stairs[0].level > HIGH_STEP
    best = None
    for start in range(1, len(levels) - SHORTEST_DRIFT + 1):
        climb = np.maximum(nights - nights[start] + 1, 0)
        slope, base = np.polyfit(climb, levels, 1, w=1 / np.sqrt(variances))
        misfit = ((levels - base - slope * climb) ** 2 / variances).sum()
        misfit += LEAD * (is_high or slope > STEEP_CLIMB)
        if misfit < least_misfit:
            least_misfit, best = misfit, start
    return best
