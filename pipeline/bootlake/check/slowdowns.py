"""Which phases of a cohort have become slower, each by itself or all together. Numbers only."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from bootlake.check.proof import LEAST_EFFECT, Context, Step, common_spells
from bootlake.check.series import Series
from bootlake.check.significance import Flags, Floats, Integers
from bootlake.check.spreads import median, row_medians
from bootlake.check.steps import slowdown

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
    usual = row_medians(logs.T)
    off, usual_s, phases = logs - usual, np.exp(usual), range(len(usual))

    def series(values: Floats) -> list[Series]:
        return [Series.of(values[:, phase], history.nights, usual_s[phase]) for phase in phases]

    # A cluster's pace is how slow most of its phases are. It stands for its host.
    own = series(np.column_stack([_less_pace(off, history.in_chain, phase) for phase in phases]))
    if history.in_chain.sum() < 2:
        return _slow_phases(history, own, Context(own, common_spells(own), len(own), is_gate))
    pace = row_medians(off[:, history.in_chain])
    of_pace = Series.of(pace, history.nights, usual_s[history.in_chain].sum())
    every = [*own, of_pace]
    context = Context(every, common_spells(every), len(every), is_gate)
    found = _slow_phases(history, own, context)
    general = slowdown(of_pace, context._replace(is_pace=True))
    # A quiet phase can show a general slowdown a night before the pace does.
    for phase, step in [*([(ALL, general)] if general else []), *found.items()]:
        least = LEAST_EFFECT
        if phase != ALL:
            least = max(0.7 * _effect(off[:, phase], step), 3 * _error(of_pace, step))
        if _effect(pace, step) >= least and _is_general(history, off, own, pace, step):
            beyond = series(off - np.nan_to_num(pace)[:, None])
            return {ALL: step} | _slow_phases(history, beyond, context)
    # If the pace rose, though many phases did not, then it hides the several that did.
    return found | _slow_phases(history, series(off), context) if general else found


def _less_pace(off: Floats, in_chain: Flags, phase: int) -> Floats:
    """Less the pace of the other phases, as far as it follows that: a timer does not."""
    values, others = off[:, phase], off[:, in_chain & (np.arange(len(in_chain)) != phase)]
    if in_chain.sum() < LEAST_PHASES_FOR_PACE:
        return values
    is_known = (~np.isnan(others)).sum(axis=1) >= LEAST_PHASES_FOR_PACE - 2
    pace = np.where(is_known, row_medians(others), 0)
    known = ~np.isnan(values)
    changes, pace_changes = np.diff(values[known]), np.diff(pace[known])
    doubt = np.var(changes - pace_changes) / PULL_SPREAD**2 + 1e-9
    pull = (changes @ pace_changes + doubt) / (pace_changes @ pace_changes + doubt)
    adjusted: Floats = values - np.clip(pull, 0, 1) * pace
    return adjusted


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


def _error(series: Series, step: Step) -> float:
    return series.spread * sqrt(1 / len(step.now) + 1 / len(step.before))


def _is_general(history: History, off: Floats, own: list[Series], pace: Floats, step: Step) -> bool:
    """Whether the whole takes longer, and at most a fifth of the phases clearly stayed the same."""
    chain = history.seconds[:, history.in_chain]
    old, new = (row_medians(chain[rows].T) for rows in (step.before, step.now))
    if not np.nansum(new - old) >= LEAST_EFFECT_S:
        return False
    effects = np.array([_effect(values, step) for values in off.T])
    errors = np.array([_error(each, step) for each in own])
    general = _effect(pace, step)
    stays = (effects < general / 3) & (effects < general - 2 * errors)
    return bool(stays[history.in_chain].mean() <= 0.2)
