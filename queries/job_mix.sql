-- The jobs and core-hours of each size of job, by how long it ran.
--
-- A job is in the first bucket whose up_to_s its whole run does not exceed. The last has none.
--
-- $by (columns, default size): What to group by.
-- Needs: cores
WITH runs AS (
  SELECT *, seconds_between(start_time, until_time) - coalesce(suspended_s, 0) AS s
  FROM ledger
  WHERE phase = 'ran' AND (counted OR held_s > 0)
),
cells AS (
  SELECT
    $by,
    CASE
      WHEN s <= 60 THEN 60.0
      WHEN s <= 600 THEN 600
      WHEN s <= 3600 THEN 3600
      WHEN s <= 6 * 3600 THEN 6 * 3600
      WHEN s <= 86400 THEN 86400
      WHEN s <= 3 * 86400 THEN 3 * 86400
    END AS up_to_s,
    count(run_s) AS jobs,
    sum(core_s) / 3600 AS core_hours,
    avg(wait_s) AS mean_wait_s
  FROM runs
  GROUP BY $by, up_to_s
)
SELECT
  $by,
  up_to_s,
  jobs,
  100.0 * jobs / nullif(sum(jobs) OVER (PARTITION BY $cluster), 0) AS jobs_pct,
  core_hours,
  100 * core_hours / nullif(sum(core_hours) OVER (PARTITION BY $cluster), 0) AS core_hours_pct,
  mean_wait_s
FROM cells
ORDER BY $by, up_to_s
