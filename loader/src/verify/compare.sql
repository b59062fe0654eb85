WITH checkpoints(part, next_offset) AS (VALUES ${checkpoints}),
sightings AS (
    SELECT kafka_partition AS part, kafka_offset AS place, 'topic' AS source FROM kafka_import(${arguments})
    UNION ALL
    SELECT kafka_partition::INTEGER, kafka_offset::BIGINT, 'table' FROM ${table} WHERE ${is_of_topic}
    UNION ALL
    SELECT kafka_partition, kafka_offset, 'rejected' FROM ${kafka}.rejected
    WHERE ${is_filed} AND kafka_topic = ${topic}
),
first_rows AS (
    SELECT kafka_partition::INTEGER AS part, min(kafka_offset::BIGINT) AS first_row FROM ${table}
    WHERE ${from_first_row} AND ${is_of_topic}
    GROUP BY ALL
),
offsets AS (
    SELECT
        part, place,
        bool_or(source = 'topic') AS is_in_topic,
        bool_or(source = 'rejected') AS is_rejected,
        count(*) FILTER (source = 'table') AS copies
    FROM sightings
    WHERE place IS NOT NULL
    GROUP BY ALL
),
judged AS (
    SELECT
        *,
        is_in_topic AND (NOT ${from_first_row} OR place >= coalesce(first_row, next_offset)) AS is_due,
        is_due AND copies = 0 AND NOT is_rejected AS is_missing
    FROM checkpoints LEFT JOIN offsets USING (part) LEFT JOIN first_rows USING (part)
)
SELECT
    ${label} AS "table",
    ${topic} AS topic,
    part AS partition,
    min(place) FILTER (is_due) AS first_offset,
    next_offset,
    count(*) FILTER (is_due) AS records,
    count(*) FILTER (is_due AND copies = 0 AND is_rejected) AS rejected,
    count(*) FILTER (is_missing) AS missing,
    count(*) FILTER (copies > 1) AS repeated,
    array_to_string(min(place, 10) FILTER (is_missing), ',') AS first_missing,
    array_to_string(min(place, 10) FILTER (copies > 1), ',') AS first_repeated
FROM judged
GROUP BY part, next_offset
ORDER BY part
