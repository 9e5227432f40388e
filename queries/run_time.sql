-- How long jobs ran, by group.
--
-- $by (columns, default queue): What to group by.
WITH totals AS (
  SELECT
    $by,
    count(*) AS jobs,
    avg(run_s) AS mean_run_s,
    percentiles(run_s, 50, 90, 95, 99, 100) AS ranks
  FROM ledger
  WHERE counted AND phase = 'ran'
  GROUP BY $by
)
SELECT
  $by,
  jobs,
  mean_run_s,
  ranks[1] AS p50_run_s,
  ranks[2] AS p90_run_s,
  ranks[3] AS p95_run_s,
  ranks[4] AS p99_run_s,
  ranks[5] AS max_run_s
FROM totals
ORDER BY $by
