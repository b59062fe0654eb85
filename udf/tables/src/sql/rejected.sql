-- A record that was read again is no longer rejected, unless it was rejected again.
DELETE FROM ${kafka}.rejected AS earlier USING kafka_run_rows(getvariable('kafka_run'), 'ranges') AS ranges
WHERE earlier.table_schema = ranges.table_schema AND earlier.table_name = ranges.table_name
    AND earlier.kafka_topic = ranges.topic AND earlier.topic_id IS NOT DISTINCT FROM ranges.topic_id
    AND earlier.kafka_partition = ranges.partition
    AND earlier.kafka_offset >= ranges.first_offset AND earlier.kafka_offset < ranges.next_offset;
INSERT INTO ${kafka}.rejected BY NAME FROM kafka_run_rows(getvariable('kafka_run'), 'rejected');

