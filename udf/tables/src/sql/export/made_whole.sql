-- A stretch is a row's life under one key. Changes of the key link stretches into the row's lineage.
WITH RECURSIVE kafka_marked AS (
    SELECT
        *,
        op IN ('insert', 'snapshot') OR has_moved
            OR coalesce(lag(op) OVER (PARTITION BY new_key ORDER BY seq) = 'delete', true) AS starts_stretch
    FROM kafka_changes
),
kafka_stretched AS MATERIALIZED (
    SELECT *, max(if(starts_stretch, seq, NULL)) OVER (PARTITION BY new_key ORDER BY seq) AS stretch FROM kafka_marked
),
kafka_links AS MATERIALIZED (
    SELECT later.stretch, earlier.stretch AS parent
    FROM (FROM kafka_stretched WHERE has_moved) AS later
    ASOF JOIN (FROM kafka_stretched WHERE starts_stretch) AS earlier
        ON later.old_key = earlier.new_key AND later.seq > earlier.seq
    UNION ALL
    -- Debezium's change of a key: a delete and an insert at one position.
    SELECT added.stretch, any_value(removed.stretch)
    FROM (FROM kafka_stretched WHERE op = 'insert' AND len(unsent) > 0) AS added
    JOIN (FROM kafka_stretched WHERE op = 'delete') AS removed
        ON added.source_position = removed.source_position AND added.stretch <> removed.stretch
    GROUP BY added.stretch
    HAVING count(*) = 1
),
kafka_roots AS (
    SELECT stretch, parent AS root, 1 AS depth FROM kafka_links WHERE parent NOT IN (SELECT stretch FROM kafka_links)
    UNION ALL
    SELECT link.stretch, root, depth + 1 FROM kafka_links AS link JOIN kafka_roots ON link.parent = kafka_roots.stretch
)
SELECT * REPLACE (${replaced}) FROM (
    SELECT kafka_stretched.*${known}
    FROM kafka_stretched LEFT JOIN kafka_roots USING (stretch)
    WINDOW lineage AS (PARTITION BY coalesce(root, stretch) ORDER BY coalesce(depth, 0), seq)
)
