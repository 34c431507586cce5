"""`metrics.prom`, for the textfile collector of Prometheus' node exporter."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from bootlake.check.verdict import CheckResult
from bootlake.config import FINDINGS
from bootlake.output.statuses import Status

# Prometheus sets `job` itself, and would rename ours.
_OF_COHORT = ("cohort", "ci_job")

# Each name, with its meaning and its labels.
GAUGES = {
    "findings": ("Open findings, which are those not acknowledged.", (*_OF_COHORT, "finding")),
    "new_findings": ("Open findings that are new tonight.", (*_OF_COHORT, "finding")),
    "standing_findings": ("Open findings that are not new.", _OF_COHORT),
    "oldest_finding_age_days": ("The age of the oldest open finding, or 0.", _OF_COHORT),
    "fixed_findings": ("Last night's findings that are fixed.", _OF_COHORT),
    "acknowledged_findings": ("Acknowledged findings.", _OF_COHORT),
    "not_judged": ("1 if a slowdown or a loss could not be judged.", _OF_COHORT),
    "builds": ("Recent and baseline builds, by outcome.", (*_OF_COHORT, "period", "outcome")),
    "total_median_seconds": (
        "The median total time: recent, baseline or usual.",
        (*_OF_COHORT, "period"),
    ),
    "phase_median_seconds": (
        "The median duration of a phase: recent, baseline or usual.",
        (*_OF_COHORT, "period", "from_milestone", "to_milestone"),
    ),
    "newest_run_timestamp_seconds": ("When the newest run started.", _OF_COHORT),
    "failed_inputs": ("Inputs that could not be read.", ()),
    "judged_until_timestamp_seconds": ("The end of the recent span.", ()),
}


def metrics(result: CheckResult, statuses: Sequence[Status], judged_until: datetime) -> bytes:
    """A count is written even if it is 0, so that an alert on it can resolve."""
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(name, meaning, labels, namespace="bootlake", registry=registry)
        for name, (meaning, labels) in GAUGES.items()
    }
    for status in statuses:
        cohort = status.name, status.labels.get("job", "")
        counts = Counter(each.finding.finding for each in status.open_findings)
        rows = [each.row for each in status.open_findings]
        new_counts = Counter(row["finding"] for row in rows if row["is_new"])
        for kind in FINDINGS:
            gauges["new_findings"].labels(*cohort, kind).set(new_counts[kind])
            gauges["findings"].labels(*cohort, kind).set(counts[kind])
        gauges["fixed_findings"].labels(*cohort).set(
            sum(each.ending == "fixed" for each in status.judged.ended)
        )
        gauges["standing_findings"].labels(*cohort).set(counts.total() - new_counts.total())
        gauges["oldest_finding_age_days"].labels(*cohort).set(
            max(map(result.age_days, rows), default=0)
        )
        gauges["acknowledged_findings"].labels(*cohort).set(len(status.findings) - counts.total())
        gauges["not_judged"].labels(*cohort).set(status.is_in_doubt)
        if started_at := status.totals["newest_run_at"]:
            gauges["newest_run_timestamp_seconds"].labels(*cohort).set(_timestamp(started_at))
        for period in ("recent", "baseline"):
            for outcome in ("passed", "failed", "aborted", "running", "unknown"):
                gauges["builds"].labels(*cohort, period, outcome).set(
                    status.builds(period, outcome)
                )
        own = status.cohort
        medians = {
            "recent": status.recent.median_s,
            "baseline": own.bootstraps.of_period("baseline").median_s,
            "usual": own.usual_s,
        }
        for period, median_s in medians.items():
            if (seconds := median_s(own.total)) is not None:
                gauges["total_median_seconds"].labels(*cohort, period).set(round(seconds, 6))
            for phase in own.chain.phases:
                if (seconds := median_s(phase)) is not None:
                    gauges["phase_median_seconds"].labels(*cohort, period, *phase).set(
                        round(seconds, 6)
                    )
    gauges["failed_inputs"].set(result.failed_input_count)
    gauges["judged_until_timestamp_seconds"].set(_timestamp(judged_until))
    return generate_latest(registry)


def _timestamp(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()
