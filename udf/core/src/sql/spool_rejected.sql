SET VARIABLE kafka_query = (
    SELECT count(kafka_step('rejected record', getvariable('kafka_run'), json_object(
        'topic', kafka_topic, 'topic_id', topic_id, 'partition', kafka_partition, 'offset', kafka_offset,
        'timestamp', timestamp_ms, 'key', base64(key), 'value', base64(value),
        'headers', list_transform(headers, lambda header: [base64(header.name), base64(header.value)])
    )::VARCHAR))
    FROM ${kafka}.rejected JOIN kafka_run_rows(getvariable('kafka_run'), 'lock') USING (table_schema, table_name)
);

