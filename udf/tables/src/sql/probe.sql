SELECT json_object('has_rows', ${has_rows}, 'highest', list(json_array(topic, part, highest)))::VARCHAR
FROM (${looks})
