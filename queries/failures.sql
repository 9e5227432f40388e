-- The jobs that started and did not complete, and the hours that they burnt.
--
-- Shares are of all the jobs that ran on the cluster. A resize is no failure.
--
-- $by (columns, default state): What to group by.
-- Needs: state, cores
WITH ended AS (
  SELECT *, coalesce(state NOT IN ('completed', 'resized'), false) AS failed
  FROM ledger
  WHERE phase = 'ran' AND (counted OR held_s > 0)
),
totals AS (
  SELECT
    $by,
    failed,
    count(run_s) AS jobs,
    sum(core_s) / 3600 AS core_hours,
    sum(gpu_s) / 3600 AS gpu_hours,
    avg(run_s) AS mean_run_s
  FROM ended
  GROUP BY $by, failed
),
shares AS (
  SELECT
    *,
    100.0 * jobs / nullif(sum(jobs) OVER (PARTITION BY $cluster), 0) AS jobs_pct,
    100 * core_hours / nullif(sum(core_hours) OVER (PARTITION BY $cluster), 0) AS core_hours_pct
  FROM totals
)
SELECT $by, jobs, jobs_pct, core_hours, core_hours_pct, gpu_hours, mean_run_s
FROM shares
WHERE failed
ORDER BY core_hours DESC NULLS LAST, jobs DESC, $by
