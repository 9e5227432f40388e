-- What shows that a run went wrong: its count of jobs, and its shortest run.
SELECT
  count(run_s) FILTER (WHERE side = 'base') AS base_jobs,
  count(run_s) FILTER (WHERE side = 'other') AS other_jobs,
  min(run_s) AS shortest_run_s
FROM (SELECT 'base' AS side, run_s FROM base UNION ALL SELECT 'other', run_s FROM other)
