-- Adds new clicks to hourly totals. The totals and their checkpoint commit together, so each click counts once,
-- whenever the job is killed.
--
--   kafka-import run shop.duckdb sql/jobs/roll-up.sql --set brokers=localhost:9092

CREATE TABLE IF NOT EXISTS clicks_by_hour (page VARCHAR, hour TIMESTAMP, clicks BIGINT);

MERGE INTO clicks_by_hour AS total
USING (
  SELECT page, date_trunc('hour', "at") AS hour, count(*) AS clicks
  FROM (
    IMPORT INTO (page VARCHAR, "at" TIMESTAMP) FROM SCRIPT KAFKA_CONSUMER WITH
      BOOTSTRAP_SERVERS   = '${brokers}'
      TOPIC_NAME          = 'clicks'
      RECORD_VALUE_FORMAT = 'json'
  )
  GROUP BY ALL
) AS new
ON total.page IS NOT DISTINCT FROM new.page AND total.hour IS NOT DISTINCT FROM new.hour
WHEN MATCHED THEN UPDATE SET clicks = total.clicks + new.clicks
WHEN NOT MATCHED THEN INSERT BY NAME;
