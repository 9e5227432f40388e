-- Who gains and who loses, from the greatest gain down.
--
-- $by (columns): What the totals are grouped by.
SELECT
  $by,
  other,
  base,
  jobs,
  base_mean_wait_s,
  mean_wait_s,
  throughput,
  violations,
  gained,
  lost,
  net_gain_hours
FROM totals
WHERE jobs > 0
ORDER BY other, base, net_gain_hours DESC, $by
