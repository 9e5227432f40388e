-- How many jobs waited, or ran, for up to a second, a minute, an hour and so on.
--
-- A job is in the first bucket whose up_to_s it does not exceed. The last bucket has none.
--
-- $of (wait|queue_wait|run, default wait): Which time. queue_wait begins at eligibility.
-- $by (columns): What to group by.
WITH times AS (
  SELECT
    $by,
    CASE WHEN $of = 'wait' THEN wait_s WHEN $of = 'queue_wait' THEN queue_wait_s ELSE run_s END AS s
  FROM ledger
),
buckets AS (
  SELECT
    $by,
    CASE
      WHEN s <= 1 THEN 1.0
      WHEN s <= 10 THEN 10
      WHEN s <= 60 THEN 60
      WHEN s <= 300 THEN 300
      WHEN s <= 1800 THEN 1800
      WHEN s <= 3600 THEN 3600
      WHEN s <= 4 * 3600 THEN 4 * 3600
      WHEN s <= 12 * 3600 THEN 12 * 3600
      WHEN s <= 86400 THEN 86400
      WHEN s <= 3 * 86400 THEN 3 * 86400
      WHEN s <= 7 * 86400 THEN 7 * 86400
    END AS up_to_s,
    count(*) AS jobs
  FROM times
  WHERE s IS NOT NULL
  GROUP BY $by, up_to_s
)
SELECT
  $by,
  up_to_s,
  jobs,
  100.0 * jobs / sum(jobs) OVER (PARTITION BY $by) AS jobs_pct,
  100.0 * sum(jobs) OVER (PARTITION BY $by ORDER BY up_to_s) / sum(jobs) OVER (PARTITION BY $by)
    AS cumulative_pct
FROM buckets
ORDER BY $by, up_to_s
