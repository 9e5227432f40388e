-- What each group owes for the resources that it held, at the rates given.
--
-- The default rates count service units: one for each core-hour. An amount that the log does not
-- give is not charged for.
--
-- $by (columns, default account): What to group by.
-- $core_hour (number, default 1): The price of a core for an hour.
-- $node_hour (number, default 0): The price of a node for an hour.
-- $mem_gib_hour (number, default 0): The price of a GiB of memory for an hour.
-- $gpu_hour (number, default 0): The price of a GPU for an hour.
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
  *,
  CASE WHEN coalesce(core_hours, node_hours, mem_gib_hours, gpu_hours) IS NOT NULL THEN
    $core_hour * coalesce(core_hours, 0) + $node_hour * coalesce(node_hours, 0)
    + $mem_gib_hour * coalesce(mem_gib_hours, 0) + $gpu_hour * coalesce(gpu_hours, 0)
  END AS charge
FROM totals
ORDER BY charge DESC NULLS LAST, $by
