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


def metrics(result: CheckResult, statuses: Sequence[Status], judged_until: datetime) -> bytes:
    """A count is written even if it is 0, so that an alert on it can resolve."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="bootlake", registry=registry)

    new = gauge("new_findings", "Findings that are new tonight.", *_OF_COHORT, "finding")
    fixed = gauge("fixed_findings", "Last night's findings that are fixed.", *_OF_COHORT)
    standing = gauge("standing_findings", "Findings that are not new.", *_OF_COHORT)
    age = gauge("oldest_finding_age_days", "The age of the oldest finding, or 0.", *_OF_COHORT)
    findings = gauge("findings", "Findings that are not acknowledged.", *_OF_COHORT, "finding")
    acknowledged = gauge("acknowledged_findings", "Acknowledged findings.", *_OF_COHORT)
    not_judged = gauge("not_judged", "1 if a slowdown or a loss could not be judged.", *_OF_COHORT)
    builds = gauge("builds", "Builds, by how they ended.", *_OF_COHORT, "period", "outcome")
    total = gauge("total_median_seconds", "The median total time.", *_OF_COHORT, "period")
    phases = gauge(
        "phase_median_seconds",
        "The median duration of a phase.",
        *(*_OF_COHORT, "period", "from_milestone", "to_milestone"),
    )
    newest = gauge("newest_run_timestamp_seconds", "When the newest run started.", *_OF_COHORT)
    for status in statuses:
        cohort = status.name, status.labels.get("job", "")
        counts = Counter(each.finding.finding for each in status.open_findings)
        rows = [each.row for each in status.open_findings]
        new_counts = Counter(row["finding"] for row in rows if row["is_new"])
        for kind in FINDINGS:
            new.labels(*cohort, kind).set(new_counts[kind])
            findings.labels(*cohort, kind).set(counts[kind])
        fixed.labels(*cohort).set(sum(each.ending == "fixed" for each in status.judged.ended))
        standing.labels(*cohort).set(counts.total() - new_counts.total())
        age.labels(*cohort).set(max(map(result.age_days, rows), default=0))
        acknowledged.labels(*cohort).set(len(status.findings) - counts.total())
        not_judged.labels(*cohort).set(status.is_in_doubt)
        if started_at := status.totals["newest_run_at"]:
            newest.labels(*cohort).set(_timestamp(started_at))
        for period in ("recent", "baseline"):
            for outcome in ("passed", "failed", "aborted", "running", "unknown"):
                builds.labels(*cohort, period, outcome).set(status.builds(period, outcome))
        own = status.cohort
        medians = {
            "recent": status.recent.median_s,
            "baseline": own.bootstraps.of_period("baseline").median_s,
            "usual": own.usual_s,
        }
        for period, median_s in medians.items():
            if (seconds := median_s(own.total)) is not None:
                total.labels(*cohort, period).set(round(seconds, 6))
            for phase in own.chain.phases:
                if (seconds := median_s(phase)) is not None:
                    phases.labels(*cohort, period, *phase).set(round(seconds, 6))
    gauge("failed_inputs", "Inputs that could not be judged.").set(result.failed_input_count)
    until = gauge("judged_until_timestamp_seconds", "The end of the recent span.")
    until.set(_timestamp(judged_until))
    return generate_latest(registry)


def _timestamp(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()
