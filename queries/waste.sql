-- Who held the most cores and memory that they did not use.
--
-- A job's use is taken to be even over its run, and its peak memory to be needed throughout.
--
-- $by (columns, default user): What to group by.
-- $top (count, default 20): Show only so many rows.
-- Needs: cores, cpu_used_s, mem_mib, mem_used_mib
WITH jobs AS (
  SELECT
    *,
    at_least(
      cores - cpu_used_s / nullif(seconds_between(start_time, end_time) - coalesce(suspended_s, 0), 0),
      0
    ) AS unused_cores,
    at_least(mem_mib - mem_used_mib, 0) AS unused_mib
  FROM ledger
  WHERE phase = 'ran' AND (counted OR held_s > 0)
)
SELECT
  $by,
  count(run_s) AS jobs,
  sum(unused_cores * held_s) / 3600 AS unused_core_hours,
  100 * sum(unused_cores * held_s) / nullif(sum(core_s) FILTER (WHERE unused_cores IS NOT NULL), 0)
    AS unused_core_pct,
  sum(unused_mib * held_s) / 1024 / 3600 AS unused_mem_gib_hours
FROM jobs
GROUP BY $by
HAVING count(unused_cores) + count(unused_mib) > 0
ORDER BY unused_core_hours DESC NULLS LAST, unused_mem_gib_hours DESC NULLS LAST, $by
LIMIT $top
