-- What PostgreSQL's clients ask for by themselves. Each statement ends its line, and has its name on its first.
-- Only the served database shows, without its bookkeeping. Its oids are DuckDB's, moved past PostgreSQL's own.

CREATE TEMP TYPE regclass AS VARCHAR;
CREATE TEMP TYPE regtype AS VARCHAR;
CREATE TEMP TYPE regnamespace AS VARCHAR;
CREATE TEMP TYPE name AS VARCHAR;

CREATE TEMP MACRO pg_is_shown(of_database, of_schema) AS
    of_database = current_database() AND of_schema NOT IN ('_kafka', 'pg_catalog', 'information_schema');
CREATE TEMP MACRO pg_oid(own, part := 0) AS (16384 + own::BIGINT) * 100 + part;

CREATE TEMP VIEW pg_scalar_types AS FROM (VALUES ${types}) AS types(oid, array_oid, typname, sql_name, typlen, stands_for);
CREATE TEMP VIEW pg_type AS
SELECT *, 11 AS typnamespace, 10 AS typowner, 'b' AS typtype, ',' AS typdelim, false AS typnotnull, 0 AS typbasetype,
    -1 AS typtypmod, 0 AS typcollation, 0 AS typrelid, 0 AS typndims, NULL::VARCHAR AS typdefault
FROM (
    SELECT oid, typname, sql_name, typlen, array_oid AS typarray, 0 AS typelem, 'U' AS typcategory, typname || 'in' AS typinput
    FROM pg_scalar_types
    UNION ALL
    SELECT array_oid, '_' || typname, sql_name || '[]', -1, 0, oid, 'A', 'array_in' FROM pg_scalar_types
);

CREATE TEMP VIEW pg_namespace AS
SELECT pg_oid(oid) AS oid, schema_name AS nspname, 10 AS nspowner, NULL::VARCHAR[] AS nspacl
FROM duckdb_schemas() WHERE pg_is_shown(database_name, schema_name)
UNION ALL
SELECT 11, 'pg_catalog', 10, NULL;

CREATE TEMP VIEW pg_relations AS
SELECT * EXCLUDE (database_name) FROM (
    SELECT database_name, pg_oid(table_oid) AS oid, pg_oid(schema_oid) AS relnamespace, schema_name, table_name AS relname,
        'r' AS relkind, estimated_size AS reltuples, column_count AS relnatts, comment, NULL AS definition
    FROM duckdb_tables()
    UNION ALL
    SELECT database_name, pg_oid(view_oid), pg_oid(schema_oid), schema_name, view_name, 'v', -1, column_count, comment,
        regexp_replace(sql, '(?s)^CREATE VIEW .*? AS ', '')
    FROM duckdb_views() WHERE NOT internal
) WHERE pg_is_shown(database_name, schema_name);

CREATE TEMP VIEW pg_constraint AS
SELECT pg_oid(table_oid, row_number() OVER (PARTITION BY table_oid ORDER BY constraint_index)) AS oid, oid AS conindid,
    constraint_name AS conname, pg_oid(schema_oid) AS connamespace, pg_oid(table_oid) AS conrelid, 0 AS contypid,
    if(constraint_type = 'UNIQUE', 'u', 'p') AS contype, false AS condeferrable, false AS condeferred, true AS convalidated,
    0 AS confrelid, [(place + 1)::SMALLINT FOR place IN constraint_column_indexes] AS conkey, NULL::SMALLINT[] AS confkey,
    ' ' AS confupdtype, ' ' AS confdeltype, 0 AS conparentid, false AS conperiod, constraint_column_names AS names
FROM duckdb_constraints()
WHERE pg_is_shown(database_name, schema_name) AND constraint_type IN ('PRIMARY KEY', 'UNIQUE');

CREATE TEMP VIEW pg_index AS
SELECT oid AS indexrelid, conrelid AS indrelid, len(conkey) AS indnatts, len(conkey) AS indnkeyatts, true AS indisunique,
    contype = 'p' AS indisprimary, false AS indisclustered, true AS indisvalid, false AS indisreplident,
    false AS indnullsnotdistinct, conkey AS indkey, [0 FOR each IN conkey] AS indclass,
    [0 FOR each IN conkey] AS indoption, NULL::VARCHAR AS indexprs, NULL::VARCHAR AS indpred
FROM pg_constraint;

CREATE TEMP VIEW pg_class AS
SELECT *, 10 AS relowner, 0 AS relam, 0 AS reltype, 0 AS reloftype, 0 AS reltablespace, 0 AS reltoastrelid, 0 AS relpages,
    0 AS relchecks, relkind = 'r' AS relhasindex, false AS relhasrules, false AS relhastriggers, false AS relhassubclass,
    false AS relrowsecurity, false AS relforcerowsecurity, false AS relispartition, 'p' AS relpersistence,
    'd' AS relreplident, NULL::VARCHAR[] AS relacl, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
FROM (
    SELECT oid, relname, relnamespace, relkind, reltuples, relnatts FROM pg_relations
    UNION ALL
    SELECT oid, conname, connamespace, 'i', 0, len(conkey) FROM pg_constraint
);

-- As types.rs maps the columns of a result.
CREATE TEMP VIEW pg_attribute AS
WITH columns AS (
    SELECT *, regexp_replace(data_type, '\[\d*\]$', '') AS item, split_part(item, '(', 1) AS base,
        ends_with(item, ']') OR list_contains(${nested}, base) AS is_json, item <> data_type AND NOT is_json AS is_array
    FROM duckdb_columns() WHERE pg_is_shown(database_name, schema_name) AND NOT internal
)
SELECT pg_oid(table_oid) AS attrelid, column_name AS attname, column_index::SMALLINT AS attnum,
    CASE WHEN is_json THEN 114 WHEN is_array THEN coalesce(array_oid, 1009) ELSE coalesce(known.oid, 25) END AS atttypid,
    if(is_json OR is_array, -1, coalesce(typlen, -1)) AS attlen, is_array::INTEGER AS attndims,
    if(base = 'DECIMAL' AND NOT is_json, coalesce((numeric_precision << 16) + numeric_scale + 4, -1), -1) AS atttypmod,
    NOT is_nullable AS attnotnull, column_default IS NOT NULL AS atthasdef, '' AS attidentity, '' AS attgenerated,
    false AS attisdropped, 0 AS attcollation, 'p' AS attstorage, '' AS attcompression, -1 AS attstattarget,
    NULL::VARCHAR[] AS attacl, column_default AS attdefault, comment AS attcomment
FROM columns LEFT JOIN pg_scalar_types AS known ON list_contains(stands_for, base);

CREATE TEMP VIEW pg_attrdef AS SELECT attrelid AS adrelid, attnum AS adnum, attdefault AS adbin FROM pg_attribute WHERE atthasdef;

CREATE TEMP VIEW pg_description AS
SELECT objoid, 1259 AS classoid, objsubid, description FROM (
    SELECT oid AS objoid, 0 AS objsubid, comment AS description FROM pg_relations
    UNION ALL
    SELECT attrelid, attnum, attcomment FROM pg_attribute
) WHERE description IS NOT NULL;

CREATE TEMP VIEW pg_database AS
SELECT 1 AS oid, current_database() AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
    true AS datallowconn, 'C' AS datcollate, 'C' AS datctype, NULL::VARCHAR AS daticulocale, NULL::VARCHAR AS daticurules,
    NULL::VARCHAR AS datlocale, NULL::VARCHAR[] AS datacl;
CREATE TEMP VIEW pg_roles AS SELECT 10 AS oid, 'owner' AS rolname, false AS rolsuper;
CREATE TEMP VIEW pg_settings AS FROM (VALUES ${settings}) AS settings(name, setting);
CREATE TEMP VIEW pg_tables AS
SELECT schema_name AS schemaname, relname AS tablename, 'owner' AS tableowner FROM pg_relations WHERE relkind = 'r';
CREATE TEMP VIEW pg_views AS
SELECT schema_name AS schemaname, relname AS viewname, 'owner' AS viewowner, definition FROM pg_relations WHERE relkind = 'v';

-- psycopg looks here only for a cursor that it has failed to declare.
CREATE TEMP VIEW pg_cursors AS SELECT '' AS name LIMIT 0;

-- What a served database has none of.
CREATE TEMP VIEW pg_am AS SELECT 0 AS oid, '' AS amname LIMIT 0;
CREATE TEMP VIEW pg_collation AS SELECT 0 AS oid, '' AS collname, 0 AS collnamespace LIMIT 0;
CREATE TEMP VIEW pg_enum AS SELECT 0 AS oid, 0 AS enumtypid, 0 AS enumsortorder, '' AS enumlabel LIMIT 0;
CREATE TEMP VIEW pg_extension AS SELECT 0 AS oid, '' AS extname, '' AS extversion LIMIT 0;
CREATE TEMP VIEW pg_inherits AS SELECT 0 AS inhrelid, 0 AS inhparent, 0 AS inhseqno, false AS inhdetachpending LIMIT 0;
CREATE TEMP VIEW pg_opclass AS SELECT 0 AS oid, '' AS opcname, true AS opcdefault LIMIT 0;
CREATE TEMP VIEW pg_policy AS
SELECT 0 AS polrelid, '' AS polname, true AS polpermissive, [0] AS polroles, '' AS polqual, '' AS polwithcheck, '' AS polcmd LIMIT 0;
CREATE TEMP VIEW pg_publication AS SELECT 0 AS oid, '' AS pubname, false AS puballtables LIMIT 0;
CREATE TEMP VIEW pg_publication_namespace AS SELECT 0 AS pnpubid, 0 AS pnnspid LIMIT 0;
CREATE TEMP VIEW pg_publication_rel AS SELECT 0 AS prpubid, 0 AS prrelid, '' AS prqual, [0] AS prattrs LIMIT 0;
CREATE TEMP VIEW pg_rewrite AS SELECT 0 AS oid, '' AS rulename, 0 AS ev_class LIMIT 0;
CREATE TEMP VIEW pg_sequence AS
SELECT 0 AS seqrelid, 0 AS seqstart, 0 AS seqincrement, 0 AS seqmin, 0 AS seqmax, 0 AS seqcache, false AS seqcycle LIMIT 0;
CREATE TEMP VIEW pg_statistic_ext AS
SELECT 0 AS oid, 0 AS stxrelid, 0 AS stxnamespace, '' AS stxname, [''] AS stxkind, 0 AS stxstattarget LIMIT 0;
CREATE TEMP VIEW pg_tablespace AS SELECT 0 AS oid, '' AS spcname LIMIT 0;

CREATE TEMP VIEW information_schema_schemata AS FROM information_schema.schemata WHERE pg_is_shown(catalog_name, schema_name);
CREATE TEMP VIEW information_schema_tables AS FROM information_schema.tables WHERE pg_is_shown(table_catalog, table_schema);
CREATE TEMP VIEW information_schema_views AS FROM information_schema.views WHERE pg_is_shown(table_catalog, table_schema);
CREATE TEMP VIEW information_schema_columns AS FROM information_schema.columns WHERE pg_is_shown(table_catalog, table_schema);
CREATE TEMP VIEW information_schema_table_constraints AS
FROM information_schema.table_constraints WHERE pg_is_shown(table_catalog, table_schema);
CREATE TEMP VIEW information_schema_key_column_usage AS
FROM information_schema.key_column_usage WHERE pg_is_shown(table_catalog, table_schema);
CREATE TEMP MACRO information_schema__pg_expandarray(items) AS unnest([{x: item, n: place} FOR item, place IN items]);

-- A parameter's name must not be that of a column in the macro's own query, nor the other way round.
CREATE TEMP MACRO quote_ident(word) AS
    if(regexp_full_match(word, '[a-z_][a-z0-9_]*'), word, '"' || replace(word, '"', '""') || '"');
CREATE TEMP MACRO parse_ident(words) AS [
    if(starts_with(word, '"'), replace(word[2:-2], '""', '"'), lower(word))
    FOR word IN regexp_extract_all(words, '"(?:[^"]|"")*"|[^."\s]+')
];
CREATE TEMP MACRO array_lower(items, dimension) AS if(len(items) > 0, 1, NULL);
CREATE TEMP MACRO array_upper(items, dimension) AS nullif(len(items), 0);
CREATE TEMP MACRO json_build_object(k1, v1, k2 := '', v2 := NULL, k3 := '', v3 := NULL, k4 := '', v4 := NULL,
    k5 := '', v5 := NULL, k6 := '', v6 := NULL, k7 := '', v7 := NULL) AS
    json_merge_patch(json_object(
        k1::TEXT, v1, k2::TEXT, v2, k3::TEXT, v3, k4::TEXT, v4, k5::TEXT, v5, k6::TEXT, v6, k7::TEXT, v7
    ), '{"": null}');
CREATE TEMP MACRO version() AS 'PostgreSQL ${version}, answered by kafka-import with DuckDB ' || system.main.version();
CREATE TEMP MACRO pg_current_setting(wanted) AS CASE lower(wanted)
    WHEN 'search_path' THEN array_to_string(list_concat(current_schemas(false), ['main']), ', ')
    WHEN 'timezone' THEN system.main.current_setting('TimeZone')
    ELSE coalesce(map_from_entries([${settings}])[lower(wanted)], error('a reader has no setting ' || wanted))
END;

CREATE TEMP VIEW pg_lookup_relations AS
SELECT oid AS own_oid, schema_name AS own_schema, relname AS own_name, definition AS own_definition,
    in_search_path(current_database(), schema_name) AS own_is_visible
FROM pg_relations;
CREATE TEMP VIEW pg_lookup_keys AS
SELECT oid AS own_oid, contype AS own_kind, conname AS own_name, names AS own_columns,
    array_to_string([quote_ident(each) FOR each IN names], ', ') AS own_list
FROM pg_constraint;
CREATE TEMP VIEW pg_lookup_types AS SELECT oid AS own_oid, typname AS own_name, sql_name AS own_sql FROM pg_type;
CREATE TEMP VIEW pg_lookup_comments AS SELECT objoid AS own_oid, objsubid AS own_part, description AS own_text FROM pg_description;

CREATE TEMP MACRO to_regclass(wanted) AS CASE parse_ident(wanted)[-1] WHEN 'pg_class' THEN 1259 WHEN 'pg_constraint' THEN 2606 ELSE (
    SELECT min(own_oid) FROM pg_lookup_relations
    WHERE lower(own_name) = lower(parse_ident(wanted)[-1]) AND coalesce(lower(own_schema) = lower(parse_ident(wanted)[-2]), own_is_visible)
) END;
CREATE TEMP MACRO to_regtype(wanted) AS (SELECT min(own_oid) FROM pg_lookup_types WHERE lower(wanted) IN (own_name, own_sql));
CREATE TEMP MACRO to_regnamespace(wanted) AS (SELECT min(own_oid) FROM pg_namespace AS own(own_oid, own_name) WHERE own_name = wanted);
CREATE TEMP MACRO pg_table_is_visible(wanted) AS wanted IN (SELECT own_oid FROM pg_lookup_relations WHERE own_is_visible);
CREATE TEMP MACRO format_type(wanted, modifier) AS
    (SELECT any_value(own_sql) FROM pg_lookup_types WHERE own_oid = wanted)
    || if(wanted = 1700 AND modifier > 0, format('({},{})', (modifier - 4) >> 16, (modifier - 4) & 65535), '');
CREATE TEMP MACRO obj_description(wanted, kind := NULL) AS
    (SELECT any_value(own_text) FROM pg_lookup_comments WHERE own_oid = wanted AND own_part = 0);
CREATE TEMP MACRO col_description(wanted, part) AS
    (SELECT any_value(own_text) FROM pg_lookup_comments WHERE own_oid = wanted AND own_part = part);
CREATE TEMP MACRO pg_get_viewdef(wanted, is_pretty := false) AS (SELECT any_value(own_definition) FROM pg_lookup_relations WHERE own_oid = wanted);
CREATE TEMP MACRO pg_get_constraintdef(wanted, is_pretty := false) AS
    (SELECT any_value(if(own_kind = 'p', 'PRIMARY KEY (', 'UNIQUE (') || own_list || ')') FROM pg_lookup_keys WHERE own_oid = wanted);
CREATE TEMP MACRO pg_get_indexdef(wanted, part := 0, is_pretty := false) AS (
    SELECT if(part = 0, 'CREATE UNIQUE INDEX ' || quote_ident(own_name) || ' USING art (' || own_list || ')', own_columns[part])
    FROM pg_lookup_keys WHERE own_oid = wanted
);
CREATE TEMP MACRO pg_get_expr(expression, relation, is_pretty := false) AS expression;
CREATE TEMP MACRO pg_get_userbyid(wanted) AS 'owner';
CREATE TEMP MACRO pg_get_ruledef(wanted, is_pretty := false) AS NULL::VARCHAR;
CREATE TEMP MACRO pg_get_serial_sequence(relation, part) AS NULL::VARCHAR;
CREATE TEMP MACRO pg_get_statisticsobjdef_columns(wanted) AS NULL::VARCHAR;
CREATE TEMP MACRO pg_relation_is_publishable(wanted) AS false;
CREATE TEMP MACRO pg_table_size(wanted) AS NULL::BIGINT;
CREATE TEMP MACRO pg_encoding_to_char(wanted) AS 'UTF8';
-- Grafana calls it in FROM, under the alias s.
CREATE TEMP MACRO string_to_array(words, separator) AS TABLE SELECT string_split(words, separator) AS s;
CREATE TEMP MACRO pg_get_keywords() AS TABLE SELECT keyword_name AS word FROM duckdb_keywords();
