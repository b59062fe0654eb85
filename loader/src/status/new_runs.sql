WITH own AS (FROM ${kafka}.runs WHERE ${is_filed})
SELECT json_object(
    'run', run,
    'ended_ms', epoch_ms(started_at) + (seconds * 1000)::BIGINT,
    'rows_imported', rows_imported,
    'rows_rejected', rows_rejected,
    'lag', lag,
    'complete_until_ms', epoch_ms(complete_until),
    'note', note
)::VARCHAR
FROM own
-- The last run counts even if the clock was set back before it.
WHERE run <> ${counted}
    AND (run = ${last} OR started_at > coalesce((SELECT max(started_at) FROM own WHERE run = ${counted}), '-infinity'))
ORDER BY run = ${last}, started_at
