-- The attempts that started and ended.
SELECT * FROM derived WHERE phase = 'ran'
