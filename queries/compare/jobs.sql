-- Each pair of jobs, in the baseline's order.
SELECT
  $cluster,
  job_id,
  array_index,
  occurrence,
  name,
  user_name,
  wait_s AS base_wait_s,
  other_wait_s AS wait_s,
  run_s AS base_run_s,
  other_run_s AS run_s,
  wait_ratio,
  run_ratio,
  turnaround_ratio
FROM pairs
WHERE paired
ORDER BY arrival_time, length(job_id), job_id, array_index, occurrence
