-- Imports new clicks and adds them to hourly totals. Both happen in one transaction, so each click counts once,
-- whenever the job is killed.
--
--   kafka-import run shop.duckdb sql/jobs/roll-up.sql --set brokers=localhost:9092

CREATE TABLE IF NOT EXISTS new_clicks (page VARCHAR, "at" TIMESTAMP);
CREATE TABLE IF NOT EXISTS clicks_by_hour (page VARCHAR, hour TIMESTAMP, clicks BIGINT);

BEGIN;

-- The totals have no offset columns, so the checkpoint alone says where to resume.
IMPORT INTO new_clicks
FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = '${brokers}'
  TOPIC_NAME          = 'clicks'
  RECORD_VALUE_FORMAT = 'json'
  RECORD_FIELDS       = 'value.page, value.at'
  RESUME_FROM         = 'checkpoint';

MERGE INTO clicks_by_hour AS total
USING (SELECT page, date_trunc('hour', "at") AS hour, count(*) AS clicks FROM new_clicks GROUP BY ALL) AS new
ON total.page IS NOT DISTINCT FROM new.page AND total.hour IS NOT DISTINCT FROM new.hour
WHEN MATCHED THEN UPDATE SET clicks = total.clicks + new.clicks
WHEN NOT MATCHED THEN INSERT BY NAME;

DELETE FROM new_clicks;

COMMIT;
