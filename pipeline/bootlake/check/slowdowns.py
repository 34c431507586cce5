"""Which phases of a cohort have become slower, each by itself or all together. Numbers only."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from bootlake.check.series import Series
from bootlake.check.significance import Flags, Floats, Integers
from bootlake.check.spreads import median, row_medians
from bootlake.check.steps import LEAST_EFFECT, Context, Spikes, Step, slowdown

ALL = -1  # stands for all the phases of the chain
SHORTEST_S = 0.05  # below this, a ratio of durations means nothing
LEAST_EFFECT_S, LEAST_RATIO = 0.5, 1.08  # of the medians that a finding shows
LEAST_PHASES_FOR_PACE = 5
PULL_SPREAD = 0.4  # how far from fully a phase is expected to follow its cluster's pace


class History(NamedTuple):
    seconds: Floats  # [cluster, phase] in the order of time; NaN where a cluster lacks the phase
    nights: Integers  # the night of each cluster
    in_chain: Flags  # for each phase


def slowdowns(history: History, *, is_gate: bool = False) -> dict[int, Step]:
    """By the index of the phase, or `ALL`. Each phase must have clusters on two nights or more."""
    logs = np.log(np.maximum(history.seconds, SHORTEST_S))
    off = logs - row_medians(logs.T)
    phases = range(off.shape[1])
    # A cluster's pace is how slow most of its phases are. It stands for its host.
    others = np.column_stack([_pace_of_others(off, history.in_chain, phase) for phase in phases])
    own = [Series.of(_less_pace(off[:, p], others[:, p]), history.nights) for p in phases]
    pace = row_medians(off[:, history.in_chain]) if history.in_chain.sum() > 1 else None
    paces = [] if pace is None else [Series.of(pace, history.nights)]
    context = _context([*own, *paces], is_gate)

    def judged(values: Floats) -> dict[int, Step]:
        return _slow_phases(
            history, [Series.of(each, history.nights) for each in values.T], context
        )

    found = _slow_phases(history, own, context)
    if pace is None:
        return found
    # Slower hosts are as likely as several slow phases, so they get a third of the risk.
    general = slowdown(paces[0], context._replace(test_count=min(context.test_count, 3)))
    # A quiet phase can show a general slowdown a night before the pace does.
    for phase, step in [*([(ALL, general)] if general else []), *found.items()]:
        least = LEAST_EFFECT if phase == ALL else 0.7 * _effect(off[:, phase], step)
        if _effect(pace, step) >= least and _is_general(history, off, own, pace, step):
            return {ALL: step} | judged(off - np.nan_to_num(pace)[:, None])
    # If the pace rose, though many phases did not, then it hides the several that did.
    return found | judged(off) if general else found


def _pace_of_others(off: Floats, in_chain: Flags, phase: int) -> Floats:
    if in_chain.sum() < LEAST_PHASES_FOR_PACE:
        return np.zeros(len(off))
    others = off[:, in_chain & (np.arange(len(in_chain)) != phase)]
    is_known = (~np.isnan(others)).sum(axis=1) >= LEAST_PHASES_FOR_PACE - 2
    return np.where(is_known, row_medians(others), 0)


def _less_pace(values: Floats, pace: Floats) -> Floats:
    """As far as the phase follows the pace: one that waits for a timer does not."""
    known = ~np.isnan(values)
    changes, pace_changes = np.diff(values[known]), np.diff(pace[known])
    doubt = np.var(changes - pace_changes) / PULL_SPREAD**2 + 1e-9
    pull = (changes @ pace_changes + doubt) / (pace_changes @ pace_changes + doubt)
    return values - min(max(float(pull), 0), 1) * pace


def _context(own: list[Series], is_gate: bool) -> Context:
    spikes = Spikes(
        np.concatenate([each.excess for each in own]),
        np.concatenate([each.excess / each.spread for each in own]),
        np.concatenate([each.nights[each.places] for each in own]),
    )
    spells, errors = np.array([each.spells() for each in own]).T
    # With few phases, the median is that of the slow ones as easily as not.
    shared = median(spells) - 2 * median(errors) / sqrt(len(own))
    return Context(len(own), shared if len(own) >= 8 else 0, spikes, is_gate)


def _slow_phases(history: History, series: list[Series], context: Context) -> dict[int, Step]:
    """The clock must agree: a phase is no slower because the others got faster."""
    found = {}
    for phase, own in enumerate(series):
        if step := slowdown(own, context):
            old, new = (median(history.seconds[rows, phase]) for rows in (step.before, step.now))
            judged = np.full(len(history.nights), np.nan)
            judged[own.rows] = own.values
            least_ratio = max(LEAST_RATIO, np.exp(_effect(judged, step) / 3))
            if new >= max(old * least_ratio, old + LEAST_EFFECT_S):
                found[phase] = step
    return found


def _effect(values: Floats, step: Step) -> float:
    now, before = (row_medians(values[None, rows])[0] for rows in (step.now, step.before))
    return float(now - before)


def _is_general(history: History, off: Floats, own: list[Series], pace: Floats, step: Step) -> bool:
    """Whether the whole takes longer, and at most a fifth of the phases clearly stayed the same."""
    chain = history.seconds[:, history.in_chain]
    old, new = (row_medians(chain[rows].T) for rows in (step.before, step.now))
    if not np.nansum(new - old) >= LEAST_EFFECT_S:
        return False
    effects = np.array([_effect(values, step) for values in off.T])
    errors = np.array([each.spread for each in own]) * sqrt(
        1 / len(step.now) + 1 / len(step.before)
    )
    general = _effect(pace, step)
    stays = (effects < general / 3) & (effects < general - 2 * errors)
    return bool(stays[history.in_chain].mean() <= 0.2)
