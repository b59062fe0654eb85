WITH checkpoints(part, next_offset, taken_over_at, foreign_offset) AS (VALUES ${checkpoints}),
sightings AS (
    SELECT kafka_partition AS part, kafka_offset AS place, NULL::UBIGINT AS item, 'topic' AS source
    FROM kafka_import(${arguments}) WHERE ${is_kept}
    UNION ALL
    SELECT kafka_partition::INTEGER, kafka_offset::BIGINT, ${item}, 'table' FROM ${table} WHERE ${is_of_topic}
    UNION ALL
    SELECT kafka_partition, kafka_offset, NULL, 'rejected' FROM ${kafka}.rejected
    WHERE ${is_filed} AND kafka_topic = ${topic} AND (topic_id <> ${topic_id}) IS NOT TRUE
),
first_rows AS (
    SELECT kafka_partition::INTEGER AS part, min(kafka_offset::BIGINT) AS first_row FROM ${table}
    WHERE ${from_first_row} AND ${is_of_topic}
    GROUP BY ALL
),
offsets AS (
    SELECT
        part, place,
        count(*) FILTER (source = 'topic') AS sent,
        bool_or(source = 'rejected') AS is_rejected,
        count(*) FILTER (source = 'table') AS copies,
        ${different} AS different
    FROM sightings
    WHERE place IS NOT NULL
    GROUP BY ALL
),
judged AS (
    SELECT
        *,
        (sent > 0 OR ${decodes} AND is_rejected) AND place >= taken_over_at
            AND (NOT ${from_first_row} OR place >= coalesce(first_row, next_offset)) AS is_due,
        ${has_every_record} AND is_due AND coalesce(different, copies) < sent AND NOT (is_rejected AND copies = 0) AS is_missing,
        -- Without kafka_item, only the topic can say how many rows a record should have.
        copies > coalesce(different, nullif(sent, 0), if(${unnests}, copies, 1)) AND place > foreign_offset AS is_repeated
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
    if(${has_every_record}, count(*) FILTER (is_missing), NULL) AS missing,
    count(*) FILTER (is_repeated) AS repeated,
    array_to_string(min(place, 10) FILTER (is_missing), ',') AS first_missing,
    array_to_string(min(place, 10) FILTER (is_repeated), ',') AS first_repeated
FROM judged
GROUP BY part, next_offset
ORDER BY part
