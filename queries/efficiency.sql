-- How much of the CPU time, memory and time limit that jobs asked for they really used.
--
-- Each share is of the jobs for which the log gives both amounts. Memory is weighted by run time.
--
-- $by (columns, default queue): What to group by.
-- Needs: cores, cpu_used_s, mem_mib, mem_used_mib, time_limit_s
SELECT
  $by,
  count(*) AS jobs,
  100 * sum(cpu_used_s) FILTER (WHERE cores IS NOT NULL)
    / nullif(sum(cores * run_s) FILTER (WHERE cpu_used_s IS NOT NULL), 0) AS cpu_used_pct,
  100 * sum(mem_used_mib * run_s) FILTER (WHERE mem_mib > 0)
    / nullif(sum(mem_mib * run_s) FILTER (WHERE mem_used_mib IS NOT NULL), 0) AS mem_used_pct,
  100 * sum(run_s) FILTER (WHERE time_limit_s > 0) / nullif(sum(time_limit_s), 0) AS limit_used_pct,
  percentile(100 * run_s / nullif(time_limit_s, 0), 50) AS p50_limit_used_pct
FROM ledger
WHERE counted AND phase = 'ran'
GROUP BY $by
ORDER BY $by
