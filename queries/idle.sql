-- The core-hours that were left idle while at least one job waited, in each interval.
--
-- Fragmentation, limits, reservations and outages all show here, and the log cannot tell them apart.
-- A filter chooses whose waits count. A core that any job held was not idle. incomplete marks
-- the first days of a dump, of which the log has only a few jobs. The idle hours and their share
-- leave those days out.
--
-- $interval (interval, default day): The length of a step.
-- Needs: submit_time, cores
WITH steps AS (
  SELECT
    *,
    nullif(seconds_between(from_time, to_time), 0) AS length_s,
    nullif(at_least(seconds_between(greatest(from_time, $complete_from), to_time), 0), 0) AS complete_s,
    capacity($cluster, from_time, to_time) AS size
  FROM timeline($interval)
)
SELECT
  interval_time,
  $cluster,
  100 * waiting_s / length_s AS waiting_pct,
  CASE WHEN to_time <= $complete_from THEN NULL ELSE idle_while_waiting_core_s / 3600 END
    AS idle_core_hours,
  100 * idle_while_waiting_core_s / complete_s / nullif(size['cores'], 0) AS idle_pct,
  size['cores'] AS capacity_cores,
  size['inferred'] AS capacity_inferred,
  coalesce(seconds_between(from_time, $complete_from) > length_s / 100, false) AS incomplete
FROM steps
ORDER BY interval_time, $cluster
