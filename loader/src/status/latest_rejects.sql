SELECT json_object(
    'at', strftime(make_timestamp(epoch_us(rejected_at)), '%Y-%m-%dT%H:%M:%SZ'),
    'topic', kafka_topic,
    'partition', kafka_partition,
    'offset', kafka_offset,
    'reason', left(concat_ws(': ', nullif(field, ''), error), 300)
)::VARCHAR
FROM (
    SELECT rejected_at, kafka_topic, kafka_partition, kafka_offset, field, error
    FROM ${kafka}.rejected
    WHERE ${is_filed} AND rejected_at IS NOT NULL
    ORDER BY rejected_at DESC, kafka_offset DESC
    LIMIT 3
)
ORDER BY rejected_at DESC, kafka_offset DESC
