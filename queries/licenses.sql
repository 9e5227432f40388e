-- The most of each licence that was held at once, when that first was, and the hours held.
--
-- $by (columns): What to group by.
-- Needs: licenses
SELECT $by, license, jobs, peak, peak_time, license_s / 3600 AS license_hours
FROM license_use($by)
ORDER BY $by, license
