-- Every record, with what it adds to the period of --from and --to, so that periods add up.
--
-- A record is counted in the period of its start, or of its submission if it has not started. The
-- figures of a whole job are null unless it ran and is counted. Its hours are those inside the
-- period, with any suspension spread evenly, and up to as_of_time if it is live.
WITH stays AS (
  SELECT
    *,
    coalesce(end_time, as_of_time) AS until_time,
    ($from IS NULL OR coalesce(start_time, submit_time, arrival_time) >= $from)
      AND ($to IS NULL OR coalesce(start_time, submit_time, arrival_time) < $to) AS counted,
    overlap_s(start_time, coalesce(end_time, as_of_time), $from, $to) AS stay_s
  FROM derived
),
held AS (
  SELECT
    * EXCLUDE (stay_s, core_s, gpu_s),
    at_least(
      stay_s - coalesce(suspended_s * stay_s / nullif(seconds_between(start_time, until_time), 0), 0),
      0
    ) AS held_s
  FROM stays
)
SELECT
  * EXCLUDE (wait_s, queue_wait_s, run_s, bounded_slowdown),
  CASE WHEN counted AND phase = 'ran' THEN wait_s END AS wait_s,
  CASE WHEN counted AND phase = 'ran' THEN queue_wait_s END AS queue_wait_s,
  CASE WHEN counted THEN run_s END AS run_s,
  CASE WHEN counted THEN bounded_slowdown END AS bounded_slowdown,
  cores * held_s AS core_s,
  gpus * held_s AS gpu_s
FROM held
