-- How full each partition was, as a share of its own nodes.
--
-- shared_nodes are also in another partition, whose jobs on them are not counted here.
-- Shares leave out the first days of a dump, of which the log has only a few jobs.
--
-- $interval (interval): Give rows for each step of this length, such as month.
-- Needs: queue, cores
-- Compares: core_hours, utilization_pct, gpu_pct
WITH shares AS (
  SELECT
    *,
    CASE WHEN start_time < $complete_from THEN
      overlap_s(start_time, until_time, greatest(from_time, $complete_from), to_time)
        / nullif(overlap_s(start_time, until_time, from_time, to_time), 0)
    ELSE 1 END AS complete_share
  FROM ledger_by($interval)
),
totals AS (
  SELECT
    $interval_time,
    $cluster,
    queue,
    count(run_s) AS jobs,
    sum(core_s) AS core_s,
    sum(gpu_s) AS gpu_s,
    sum(core_s * complete_share) AS complete_core_s,
    sum(gpu_s * complete_share) AS complete_gpu_s,
    least(greatest(min(from_time), $complete_from), max(to_time)) AS from_time,
    max(to_time) AS to_time
  FROM shares
  GROUP BY $interval_time, $cluster, queue
),
sized AS (
  SELECT
    *,
    nullif(seconds_between(from_time, to_time), 0) AS length_s,
    partition_capacity(queue, from_time, to_time) AS size
  FROM totals
)
SELECT
  $interval_time,
  $cluster,
  queue,
  jobs,
  size['nodes'] AS nodes,
  size['shared_nodes'] AS shared_nodes,
  size['cores'] AS capacity_cores,
  core_s / 3600 AS core_hours,
  100 * complete_core_s / length_s / nullif(size['cores'], 0) AS utilization_pct,
  gpu_s / 3600 AS gpu_hours,
  100 * complete_gpu_s / length_s / nullif(size['gpus'], 0) AS gpu_pct
FROM sized
ORDER BY $interval_time, $cluster, queue
