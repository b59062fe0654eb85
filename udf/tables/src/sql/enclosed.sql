-- The user's statement, with a query of kafka_import(RUN = ...) in the import's place.
${rows_query}${statement};
