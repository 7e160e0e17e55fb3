VIEW information_schema.schemata AS
SELECT mx_database AS catalog_name, ms_name AS schema_name, mx_user AS schema_owner FROM manto_schemas, manto_session;

VIEW information_schema.tables AS
SELECT mx_database AS table_catalog, mr_schema AS table_schema, mr_name AS table_name,
  CASE mr_kind WHEN 'r' THEN 'BASE TABLE' WHEN 'v' THEN 'VIEW' ELSE 'FOREIGN' END AS table_type,
  CASE mr_kind WHEN 'v' THEN 'NO' ELSE 'YES' END AS is_insertable_into, 'NO' AS is_typed
FROM manto_relations, manto_session WHERE mr_kind <> 'i';

VIEW information_schema.views AS
SELECT mx_database AS table_catalog, mr_schema AS table_schema, mr_name AS table_name, mr_definition AS view_definition,
  'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into
FROM manto_relations, manto_session WHERE mr_kind = 'v';

VIEW information_schema.columns AS
SELECT mx_database AS table_catalog, mr_schema AS table_schema, mr_name AS table_name, mc_name AS column_name,
  mc_number::int4 AS ordinal_position, NULL::text AS column_default, CASE WHEN mc_key THEN 'NO' ELSE 'YES' END AS is_nullable,
  CASE mt_category WHEN 'A' THEN 'ARRAY' ELSE mt_printed END AS data_type, NULL::int4 AS character_maximum_length,
  NULL::int4 AS character_octet_length,
  CASE mt_name WHEN 'int2' THEN 16 WHEN 'int4' THEN 32 WHEN 'int8' THEN 64 WHEN 'float4' THEN 24 WHEN 'float8' THEN 53 END AS numeric_precision,
  CASE WHEN mt_name = 'numeric' THEN 10 WHEN mt_category = 'N' THEN 2 END AS numeric_precision_radix,
  CASE WHEN mt_name IN ('int2', 'int4', 'int8') THEN 0 END AS numeric_scale,
  CASE WHEN mt_name = 'date' THEN 0 WHEN mt_category IN ('D', 'T') THEN 6 END AS datetime_precision, NULL::text AS collation_name,
  NULL::text AS domain_name, mx_database AS udt_catalog, 'pg_catalog' AS udt_schema, mt_name AS udt_name, 'NO' AS is_identity,
  NULL::text AS identity_generation, 'NEVER' AS is_generated, NULL::text AS generation_expression,
  CASE mr_kind WHEN 'v' THEN 'NO' ELSE 'YES' END AS is_updatable
FROM manto_columns JOIN manto_relations ON mr_oid = mc_relation JOIN manto_types ON mt_oid = mc_type, manto_session
WHERE mr_kind <> 'i';

VIEW information_schema.table_constraints AS
SELECT mx_database AS constraint_catalog, mr_schema AS constraint_schema, mr_name || '_pkey' AS constraint_name,
  mx_database AS table_catalog, mr_schema AS table_schema, mr_name AS table_name, 'PRIMARY KEY' AS constraint_type,
  'NO' AS is_deferrable, 'NO' AS initially_deferred, 'YES' AS enforced
FROM manto_relations, manto_session WHERE mr_kind = 'r';

-- The columns of the primary key come first in a table, in the key's order.
VIEW information_schema.key_column_usage AS
SELECT mx_database AS constraint_catalog, mr_schema AS constraint_schema, mr_name || '_pkey' AS constraint_name,
  mx_database AS table_catalog, mr_schema AS table_schema, mr_name AS table_name, mc_name AS column_name,
  mc_number::int4 AS ordinal_position, NULL::int4 AS position_in_unique_constraint
FROM manto_columns JOIN manto_relations ON mr_oid = mc_relation, manto_session WHERE mc_key;

VIEW information_schema.constraint_column_usage AS
SELECT table_catalog, table_schema, table_name, column_name, constraint_catalog, constraint_schema, constraint_name
FROM information_schema.key_column_usage;

VIEW information_schema.referential_constraints AS
SELECT '' AS constraint_catalog, '' AS constraint_schema, '' AS constraint_name, '' AS unique_constraint_catalog,
  '' AS unique_constraint_schema, '' AS unique_constraint_name, '' AS match_option, '' AS update_rule, '' AS delete_rule
WHERE false;

VIEW information_schema.routines AS
SELECT '' AS specific_schema, '' AS specific_name, '' AS routine_catalog, '' AS routine_schema, '' AS routine_name, '' AS routine_type,
  '' AS data_type
WHERE false;
