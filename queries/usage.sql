-- Who used how much, largest first.
--
-- $by (columns, default user): What to group by.
-- $top (count): Show only so many rows.
-- Needs: cores, nodes, mem_mib, gpus
WITH totals AS (
  SELECT
    $by,
    count(run_s) AS jobs,
    sum(core_s) / 3600 AS core_hours,
    sum(nodes * held_s) / 3600 AS node_hours,
    sum(mem_mib * held_s) / 1024 / 3600 AS mem_gib_hours,
    sum(gpu_s) / 3600 AS gpu_hours
  FROM ledger
  WHERE start_time IS NOT NULL AND (counted OR held_s > 0)
  GROUP BY $by
)
SELECT
  $by,
  jobs,
  core_hours,
  100 * core_hours / nullif(sum(core_hours) OVER (PARTITION BY $cluster), 0) AS core_hours_pct,
  node_hours,
  mem_gib_hours,
  gpu_hours
FROM totals
ORDER BY core_hours DESC NULLS LAST, jobs DESC, $by
LIMIT $top
