-- The jobs of one user that ran for at least so many hours.
--
-- $user (text, default ann): Whose jobs.
-- $hours (number, default 1): The shortest run to count.
-- $by (columns): What to group by.
-- Needs: user_name
SELECT $by, count(*) AS jobs
FROM jobs
WHERE user_name = $user AND run_s >= $hours * 3600
GROUP BY $by
ORDER BY $by
