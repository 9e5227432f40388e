-- The cores, memory and GPUs in use in each interval, and their share of the machine.
--
-- Means are over the part of the interval that the log and the window cover. over_capacity says
-- that more cores were held than the machine has. incomplete marks the first days of a dump, of which
-- the log has only a few jobs. It also marks the end of a log that lacks the jobs still running then,
-- as far back as the mean run time, weighted by core-hours, of the jobs that ended in its last week.
-- over_capacity and machine_utilization_pct are measured on all jobs, whatever the group or the
-- filter. By queue, partition_utilization_pct is the share of that partition's own nodes, if the
-- cluster is known.
--
-- $interval (interval, default day): The length of a step.
-- $by (columns): What to group by.
-- Needs: cores
-- Compares: core_hours, utilization_pct
WITH steps AS (
  SELECT
    *,
    nullif(seconds_between(from_time, to_time), 0) AS length_s,
    capacity($cluster, from_time, to_time) AS size
  FROM timeline($interval, $by)
),
sag AS (
  SELECT sum(core_s * run_s) / nullif(sum(core_s), 0) AS sag_s
  FROM jobs
  WHERE end_time >= $cut_time - INTERVAL '168 hours'
)
SELECT
  interval_time,
  $by,
  core_s / 3600 AS core_hours,
  core_s / length_s AS mean_cores,
  peak_cores,
  size['cores'] AS capacity_cores,
  100 * core_s / length_s / nullif(size['cores'], 0) AS utilization_pct,
  mem_mib_s / length_s AS mean_mem_mib,
  peak_mem_mib,
  100 * mem_mib_s / length_s / nullif(size['mem_mib'], 0) AS mem_pct,
  gpu_s / 3600 AS gpu_hours,
  gpu_s / length_s AS mean_gpus,
  peak_gpus,
  100 * gpu_s / length_s / nullif(size['gpus'], 0) AS gpu_pct,
  size['inferred'] AS capacity_inferred,
  over_capacity_s > 0 AS over_capacity,
  coalesce(
    seconds_between(from_time, $complete_from) > length_s / 100
      OR seconds_between(to_time, $cut_time) < (SELECT sag_s FROM sag),
    false
  ) AS incomplete,
  100 * machine_core_s / length_s / nullif(size['cores'], 0) AS machine_utilization_pct,
  100 * core_s / length_s / nullif(partition_capacity($queue, from_time, to_time)['cores'], 0)
    AS partition_utilization_pct
FROM steps
ORDER BY interval_time, $by
