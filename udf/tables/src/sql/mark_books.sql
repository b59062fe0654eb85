-- Without this comment, a mark that no table carries was lost with all comments, as in EXPORT DATABASE.
UPDATE ${kafka}.tables SET mark = NULL WHERE NOT list_contains(${carried}, mark);
COMMENT ON TABLE ${kafka}.tables IS ${comment};

