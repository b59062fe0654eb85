-- Leaves out bots, and stores a salted hash in the place of each e-mail address.
--
--   kafka-import run shop.duckdb sql/recipes/mask.sql --set brokers=localhost:9092 --set salt=...

CREATE TABLE IF NOT EXISTS masked_clicks (id BIGINT, visitor VARCHAR, page VARCHAR);

-- The statement's text is kept in the database, so the salt is a variable. One that is not set would be NULL.
SET VARIABLE salt = CASE WHEN getvariable('salt') IS NULL THEN error('add --set salt=...') ELSE getvariable('salt') END;

INSERT INTO masked_clicks
SELECT id, sha256(getvariable('salt') || email), page
FROM (
  IMPORT INTO (id BIGINT, email VARCHAR, page VARCHAR, bot BOOLEAN) FROM SCRIPT KAFKA_CONSUMER WITH
    BOOTSTRAP_SERVERS   = '${brokers}'
    TOPIC_NAME          = 'clicks'
    RECORD_VALUE_FORMAT = 'json'
)
WHERE bot IS NOT TRUE;
