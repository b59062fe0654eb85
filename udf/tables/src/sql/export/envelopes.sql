WITH kafka_numbered AS (
    SELECT
        cdc_sequence::BIGINT AS seq,
        cdc_operation::VARCHAR AS op,
        ${time} AS changed_at,
        ${position} AS source_position,
        if(op = 'snapshot', NULL, ${transaction}) AS txn,
        ${unsent} AS unsent,
        ${numbered}
    FROM (${source})
),
kafka_changes AS (
    SELECT
        *,
        ${key} AS new_key,
        ${old_key} AS old_key,
        op = 'update' AND new_key IS DISTINCT FROM old_key AS has_moved,
        op = 'update' AND NOT has_moved AND (false${has_before}) AS has_before
    FROM kafka_numbered
),
kafka_new AS (
    SELECT
        *,
        1 + has_moved::BIGINT AS events,
        txn IS NULL OR txn IS DISTINCT FROM lag(txn) OVER (ORDER BY seq) AS is_first
    FROM (${whole})
    WHERE ${is_new}
),
-- Only neighbours make one transaction, since a step must end somewhere. Their first number keeps its id unique.
kafka_grouped AS (
    SELECT *, max(if(is_first, seq, NULL)) OVER (ORDER BY seq) AS first_seq, seq - min(seq) OVER () AS place
    FROM kafka_new
),
kafka_counted AS (
    SELECT
        *,
        txn || '#' || first_seq AS id,
        (sum(events) OVER (PARTITION BY first_seq ORDER BY seq))::BIGINT AS events_so_far,
        (sum(events) OVER (PARTITION BY first_seq))::BIGINT AS event_count,
        ${before} AS old_image,
        ${after} AS new_image,
        -- Readers that order events by this time must not find two alike.
        epoch_us(now()) + place AS sent_us,
        {
            version: ${version},
            connector: 'kafka-import',
            name: ${topic},
            ts_ms: epoch_ms(changed_at),
            ts_us: epoch_us(changed_at),
            snapshot: if(op = 'snapshot', 'true', 'false'),
            db: NULL::VARCHAR,
            sequence: '["0","' || 2 * seq + 1 || '"]',
            "table": ${table},
            txId: txn,
            position: source_position
        } AS origin
    FROM kafka_grouped
)
SELECT ${columns} FROM (
    SELECT
        seq AS cdc_sequence,
        events_so_far = event_count AS may_commit,
        {id: id} AS transaction_key,
        CASE WHEN id IS NOT NULL AND is_first THEN {
            status: 'BEGIN',
            id: id,
            event_count: NULL::BIGINT,
            data_collections: NULL::STRUCT(data_collection VARCHAR, event_count BIGINT)[],
            ts_ms: epoch_ms(changed_at)
        } END AS "begin",
        CASE WHEN id IS NOT NULL AND may_commit THEN {
            status: 'END',
            id: id,
            event_count: event_count,
            data_collections: [{data_collection: ${table}, event_count: event_count}],
            ts_ms: epoch_ms(changed_at)
        } END AS "end",
        old_key,
        -- A change of the key is a delete and an insert, as Debezium writes it.
        CASE WHEN op = 'delete' OR has_moved THEN {
            before: old_image,
            after: if(false, new_image, NULL),
            source: struct_update(origin, sequence := '["0","' || 2 * seq || '"]'),
            transaction: if(id IS NULL, NULL, {
                id: id,
                total_order: events_so_far - events + 1,
                data_collection_order: events_so_far - events + 1
            }),
            op: 'd',
            ts_ms: sent_us // 1000,
            ts_us: sent_us
        } END AS removal,
        if(op = 'truncate', NULL, new_key) AS "key",
        CASE WHEN op <> 'delete' OR op IS NULL THEN {
            before: if(has_before, old_image, NULL),
            after: if(op = 'truncate', NULL, new_image),
            source: origin,
            transaction: if(id IS NULL, NULL, {id: id, total_order: events_so_far, data_collection_order: events_so_far}),
            op: CASE
                WHEN op = 'insert' OR has_moved THEN 'c'
                WHEN op = 'update' THEN 'u'
                WHEN op = 'snapshot' THEN 'r'
                WHEN op = 'truncate' THEN 't'
                ELSE error(concat('change ', seq, ' has no cdc_operation that a history has'))
            END,
            ts_ms: sent_us // 1000,
            ts_us: sent_us
        } END AS change
    FROM kafka_counted
)
