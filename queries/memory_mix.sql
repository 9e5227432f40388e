-- The jobs of each size of memory per node, by how long they ran, in hpc-cost-simulator's buckets.
--
-- A job is in the first buckets whose up_to_mib and up_to_s it does not exceed. The last have none.
-- Times are not weighted by nodes.
--
-- $by (columns): What to group by.
-- Needs: mem_mib
WITH sized AS (
  SELECT *, mem_mib / coalesce(nullif(nodes, 0), 1) AS node_mib
  FROM ledger
  WHERE counted AND phase = 'ran' AND mem_mib IS NOT NULL
)
SELECT
  $by,
  CASE WHEN node_mib <= 4096 * 1024 THEN
    round(exp(ln(2) * ceil(log2(at_least(node_mib, 1024)))))
  END AS up_to_mib,
  CASE
    WHEN run_s <= 60 THEN 60.0
    WHEN run_s <= 5 * 60 THEN 5 * 60
    WHEN run_s <= 20 * 60 THEN 20 * 60
    WHEN run_s <= 60 * 60 THEN 60 * 60
    WHEN run_s <= 240 * 60 THEN 240 * 60
    WHEN run_s <= 1440 * 60 THEN 1440 * 60
  END AS up_to_s,
  count(*) AS jobs,
  sum(run_s) / 3600 AS run_hours,
  sum(wait_s) / 3600 AS wait_hours
FROM sized
GROUP BY $by, up_to_mib, up_to_s
ORDER BY $by, up_to_mib, up_to_s
