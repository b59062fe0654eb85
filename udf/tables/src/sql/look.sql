SELECT ${topic} AS topic, kafka_partition::INTEGER AS part, max(kafka_offset)::BIGINT AS highest
FROM ${table}
WHERE (${condition}) AND kafka_partition IS NOT NULL AND kafka_offset IS NOT NULL
GROUP BY 1, 2
