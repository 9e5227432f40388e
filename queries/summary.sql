-- How many jobs ran, how long they waited and ran, and how full the machine was.
--
-- The makespan runs from the first arrival to the last end, or to the edges of the window. It leaves
-- out the first days of a dump, of which the log has only a few jobs, and so does utilization.
-- Utilization is a share of the whole cluster over the whole cluster's makespan. If a filter leaves
-- jobs out, machine_utilization_pct is that share with them.
--
-- $by (columns): What to group by.
-- Needs: submit_time, cores
-- Compares: jobs, core_hours, gpu_hours, mean_wait_s, p95_wait_s, utilization_pct
WITH totals AS (
  SELECT
    $by,
    count(run_s) AS jobs,
    coalesce(sum(CASE WHEN counted AND phase = 'never_started' THEN coalesce(array_tasks, 1) END), 0)
      AS never_started,
    coalesce(sum(CASE WHEN counted AND phase = 'live' THEN coalesce(array_tasks, 1) END), 0)
      AS live,
    sum(core_s) AS core_s,
    sum(CASE WHEN start_time < $complete_from THEN
      core_s * overlap_s(start_time, until_time, $from, $complete_from)
        / nullif(overlap_s(start_time, until_time, $from, $to), 0)
    END) AS early_core_s,
    sum(gpu_s) AS gpu_s,
    avg(wait_s) AS mean_wait_s,
    percentiles(wait_s, 50, 95) AS waits,
    avg(run_s) AS mean_run_s,
    percentiles(run_s, 50, 95) AS runs,
    avg(bounded_slowdown) AS mean_bounded_slowdown,
    coalesce($span_from, min(CASE WHEN start_time IS NOT NULL THEN arrival_time END)) AS from_time,
    coalesce($span_to, max(CASE WHEN start_time IS NOT NULL THEN until_time END)) AS to_time
  FROM ledger
  GROUP BY $by
),
others AS (
  SELECT
    $cluster,
    sum(core_s) AS other_core_s,
    sum(CASE WHEN start_time < $complete_from THEN
      core_s * overlap_s(start_time, until_time, $from, $complete_from)
        / nullif(overlap_s(start_time, until_time, $from, $to), 0)
    END) AS early_core_s,
    coalesce($span_from, min(arrival_time)) AS from_time,
    coalesce($span_to, max(until_time)) AS to_time
  FROM left_out
  WHERE start_time IS NOT NULL
  GROUP BY $cluster
  HAVING count(*) > 0
),
spans AS (
  SELECT
    * EXCLUDE (from_time),
    CASE WHEN $complete_from BETWEEN from_time AND to_time THEN $complete_from ELSE from_time END
      AS from_time,
    greatest(min(from_time) OVER (PARTITION BY $cluster), $complete_from) AS first_time,
    max(to_time) OVER (PARTITION BY $cluster) AS last_time,
    sum(core_s) OVER (PARTITION BY $cluster) AS chosen_core_s,
    sum(other_core_s) OVER (PARTITION BY $cluster) AS left_out_core_s,
    sum(early_core_s) OVER (PARTITION BY $cluster) AS machine_early_core_s
  FROM (SELECT * FROM totals UNION ALL BY NAME SELECT * FROM others)
),
sized AS (
  SELECT
    *,
    at_least(seconds_between(from_time, to_time), 0) AS makespan_s,
    nullif(at_least(seconds_between(first_time, last_time), 0), 0) AS length_s,
    capacity($cluster, first_time, last_time) AS size,
    coalesce(chosen_core_s, 0) + left_out_core_s - coalesce(machine_early_core_s, 0) AS machine_core_s
  FROM spans
  WHERE jobs IS NOT NULL
)
SELECT
  $by,
  jobs,
  never_started,
  live,
  core_s / 3600 AS core_hours,
  gpu_s / 3600 AS gpu_hours,
  mean_wait_s,
  waits[1] AS p50_wait_s,
  waits[2] AS p95_wait_s,
  mean_run_s,
  runs[1] AS p50_run_s,
  runs[2] AS p95_run_s,
  mean_bounded_slowdown,
  from_time,
  to_time,
  makespan_s,
  jobs * 3600 / nullif(makespan_s, 0) AS jobs_per_hour,
  size['cores'] AS capacity_cores,
  size['inferred'] AS capacity_inferred,
  100 * (core_s - coalesce(early_core_s, 0)) / nullif(size['cores'] * length_s, 0) AS utilization_pct,
  -- If all jobs together do not fit, the size is that of only the part on which the chosen ones ran.
  CASE WHEN machine_core_s <= 1.001 * size['cores'] * length_s THEN
    100 * machine_core_s / nullif(size['cores'] * length_s, 0)
  END AS machine_utilization_pct
FROM sized
ORDER BY $by
