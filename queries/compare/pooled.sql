-- The totals of many sequences, by policy.
--
-- Violations are pooled job by job. Throughput and run time are geometric means over sequences.
SELECT
  other AS policy,
  count(*) AS sequences,
  sum(jobs) AS jobs,
  exp(avg(ln(throughput))) AS throughput,
  min(run_min) AS run_min,
  max(run_max) AS run_max,
  exp(avg(ln(run_geomean))) AS run_geomean,
  sum(violations) AS violations,
  exp(sum(violations * ln(violation_geomean)) / nullif(sum(violations), 0)) AS violation_geomean,
  max(violation_max) AS violation_max
FROM totals
GROUP BY other
ORDER BY other
