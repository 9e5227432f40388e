-- Every record, with the figures that follow from its own columns.
SELECT
  *,
  seconds_between(submit_time, start_time) AS wait_s,
  seconds_between(arrival_time, start_time) AS queue_wait_s,
  seconds_between(start_time, end_time) - coalesce(suspended_s, 0) AS run_s,
  cores * (seconds_between(start_time, end_time) - coalesce(suspended_s, 0)) AS core_s,
  gpus * (seconds_between(start_time, end_time) - coalesce(suspended_s, 0)) AS gpu_s,
  at_least(
    (seconds_between(submit_time, start_time)
      + (seconds_between(start_time, end_time) - coalesce(suspended_s, 0)))
    / at_least(seconds_between(start_time, end_time) - coalesce(suspended_s, 0), 10),
    1
  ) AS bounded_slowdown,
  CAST(round(exp(ln(2) * ceil(log2(at_least(cores, 1))))) AS BIGINT) AS size_class
FROM records
