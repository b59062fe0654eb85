SELECT json_object(
    'topic', kafka_topic, 'topic_id', topic_id, 'partition', kafka_partition, 'offset', kafka_offset,
    'timestamp', timestamp_ms, 'key', base64(key), 'value', base64(value),
    'headers', list_transform(headers, lambda header: [base64(header.name), base64(header.value)])
)::VARCHAR AS record
FROM ${records}
