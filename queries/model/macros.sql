-- Small functions of times and words, which read no table.

-- Seconds from one time to another, exact to the microsecond.
CREATE MACRO _elapsed_s(earlier, later) AS (epoch_us(later) - epoch_us(earlier)) / 1e6;

-- The time that is so many milliseconds later.
CREATE MACRO _after(moment, ms) AS moment + to_microseconds((ms * 1000)::bigint);

-- The family of a milestone: what stands before its colon, or all of it.
CREATE MACRO _family(milestone) AS split_part(milestone, ':', 1);

-- Whether a milestone can end a phase, and is missed by name. The rules say which families can.
CREATE MACRO _is_landmark(milestone) AS
NOT list_contains(getvariable('families_of_no_landmark'), _family(milestone));

-- Whether only a node's logs or saved objects can show a milestone.
CREATE MACRO _is_of_nodes(milestone) AS
list_contains(getvariable('node_families'), _family(milestone));

-- From here a request has waited for something. It is etcd's own limit for slow work.
CREATE MACRO _slow_ms() AS 100;

-- The longest that a running server goes without a request. The controller manager and the
-- scheduler of its node ask for their leases more often, whether or not they hold them.
CREATE MACRO _quiet_ms() AS 5000;

-- Whether a request comes from Kubernetes itself. A trace names only the client.
CREATE MACRO _is_control_plane(user_name, client_name) AS (
    client_name IN ('kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet')
    OR starts_with(user_name, 'system:kube-') OR starts_with(user_name, 'system:node:')
    OR user_name = 'system:apiserver'
) IS TRUE;

-- Orders the severities of complaints, the gravest last.
CREATE MACRO _gravity(severity) AS list_position(['warning', 'error', 'fatal'], severity);

-- `1 call`, `2 calls`.
CREATE MACRO _counted(number, noun) AS number || ' ' || noun || if(number = 1, '', 's');

-- A message that is fit to quote, marked where it is cut.
CREATE MACRO _shortened(message) AS
left(message, 200) || if(length(message) > 200, '...', '');

-- The same on one line, and cut in the middle, since Go puts the cause of an error at its end.
-- That cut could part a secret from the name by which it is masked.
CREATE MACRO _quoted(message) AS regexp_replace(
    CASE
        WHEN length(message) <= 300 THEN message
        WHEN regexp_matches(message, getvariable('may_hold_a_secret'))
            THEN left(message, 1000) || if(length(message) > 1000, '...', '')
        ELSE left(message, 100) || ' ... ' || right(message, 195)
    END,
    '\s+', ' ', 'g'
);

-- What people call a build: its job and its id. Zuul's long ids are known by their start.
CREATE MACRO _build_title(job, build) AS
concat_ws(', ', job, regexp_replace(build, '^([0-9a-f]{8})[0-9a-f]{24}$', '\1'));

-- What people call the node of a run: the name in its pod's name, else its host.
CREATE MACRO _node_name(run) AS coalesce(
    nullif(regexp_extract(run.path, '.*kube-apiserver-([^/_]+)(?:_|/(?:kube-api|logs))', 1), ''),
    run.host
);

-- What people call a run: its job, build and node or, outside a build, its name.
CREATE MACRO _run_title(run) AS if(
    run.labels['build'] IS NULL,
    run.run_name,
    concat_ws(', ', _build_title(run.job, run.labels['build']), _node_name(run))
);

-- The logarithm of the number of ways to choose `k` of `n`.
CREATE MACRO _log_choose(n, k) AS lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);

-- Fisher's exact test, one-sided: how likely it is by chance that `hits` of `size` have something,
-- where `other_hits` of `other_size` others do.
CREATE MACRO _fisher_p(hits, size, other_hits, other_size) AS least(1, list_sum(
    list_transform(range(hits, least(size, hits + other_hits) + 1), LAMBDA k: exp(
        _log_choose(size, k) + _log_choose(other_size, hits + other_hits - k)
        - _log_choose(size + other_size, hits + other_hits)
    ))
));

-- The `job` of a row that sums up a cohort. With `--by none`, the one cohort has all jobs.
CREATE MACRO _cohort_job(job) AS if(list_contains(getvariable('cohort_labels'), 'job'), job, NULL);
