-- The catalogs that describe what Manto has. The session's user, whose OID is 10, is shown as the owner of everything.

VIEW pg_namespace AS
SELECT ms_oid AS oid, ms_name AS nspname, 10::int8 AS nspowner, NULL::text[] AS nspacl FROM manto_schemas;

VIEW pg_class AS
SELECT mr_oid AS oid, mr_name AS relname, ms_oid AS relnamespace, 0::int8 AS reltype, 0::int8 AS reloftype, 10::int8 AS relowner,
  (CASE mr_kind WHEN 'r' THEN 2 WHEN 'i' THEN 403 ELSE 0 END)::int8 AS relam, mr_oid AS relfilenode, 0::int8 AS reltablespace,
  0 AS relpages, -1::float4 AS reltuples, 0 AS relallvisible, 0::int8 AS reltoastrelid, mr_kind = 'r' AS relhasindex,
  false AS relisshared, CASE mr_schema WHEN 'pg_temp' THEN 't' ELSE 'p' END AS relpersistence, mr_kind AS relkind,
  mr_columns AS relnatts, 0::int2 AS relchecks, false AS relhasrules, false AS relhastriggers, false AS relhassubclass,
  false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident, false AS relispartition,
  NULL::text[] AS relacl, NULL::text[] AS reloptions, NULL::text AS relpartbound
FROM manto_relations JOIN manto_schemas ON ms_name = mr_schema;

VIEW pg_attribute AS
SELECT mc_relation AS attrelid, mc_name AS attname, mc_type AS atttypid, -1 AS attstattarget, mc_size AS attlen, mc_number AS attnum,
  0 AS attndims, -1 AS atttypmod, mc_size BETWEEN 1 AND 8 AS attbyval, 'i' AS attalign,
  CASE WHEN mc_size < 0 THEN 'x' ELSE 'p' END AS attstorage, '' AS attcompression, mc_key AS attnotnull, false AS atthasdef,
  false AS atthasmissing, '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount,
  0::int8 AS attcollation, NULL::text[] AS attacl, NULL::text[] AS attoptions, NULL::text[] AS attfdwoptions
FROM manto_columns;

VIEW pg_type AS
SELECT mt_oid AS oid, mt_name AS typname, 11::int8 AS typnamespace, 10::int8 AS typowner, mt_size AS typlen,
  mt_size BETWEEN 1 AND 8 AS typbyval, 'b' AS typtype, mt_category AS typcategory, false AS typispreferred, true AS typisdefined,
  ',' AS typdelim, 0::int8 AS typrelid, mt_element AS typelem, mt_array AS typarray,
  CASE mt_category WHEN 'A' THEN 'array_in' ELSE mt_name || 'in' END AS typinput,
  CASE mt_category WHEN 'A' THEN 'array_out' ELSE mt_name || 'out' END AS typoutput,
  CASE mt_category WHEN 'A' THEN 'array_recv' ELSE mt_name || 'recv' END AS typreceive,
  'i' AS typalign, CASE WHEN mt_size < 0 THEN 'x' ELSE 'p' END AS typstorage, false AS typnotnull, 0::int8 AS typbasetype,
  -1 AS typtypmod, 0 AS typndims, 0::int8 AS typcollation, NULL::text AS typdefaultbin, NULL::text AS typdefault, NULL::text[] AS typacl
FROM manto_types;

VIEW pg_index AS
SELECT mi_oid AS indexrelid, mi_table AS indrelid, len(mi_columns)::int2 AS indnatts, len(mi_columns)::int2 AS indnkeyatts,
  mi_primary AS indisunique, false AS indnullsnotdistinct, mi_primary AS indisprimary, false AS indisexclusion, true AS indimmediate,
  false AS indisclustered, true AS indisvalid, false AS indcheckxmin, true AS indisready, true AS indislive, false AS indisreplident,
  mi_columns AS indkey, list_resize([]::int8[], len(mi_columns), 0) AS indcollation, list_resize([]::int8[], len(mi_columns), 0) AS indclass,
  list_resize([]::int2[], len(mi_columns), 0::int2) AS indoption, NULL::text AS indexprs, NULL::text AS indpred
FROM manto_indexes;

-- A primary key shares its OID with its index.
VIEW pg_constraint AS
SELECT mi_oid AS oid, mr_name AS conname, ms_oid AS connamespace, 'p' AS contype, false AS condeferrable, false AS condeferred,
  true AS convalidated, mi_table AS conrelid, 0::int8 AS contypid, mi_oid AS conindid, 0::int8 AS conparentid, 0::int8 AS confrelid,
  ' ' AS confupdtype, ' ' AS confdeltype, ' ' AS confmatchtype, true AS conislocal, 0 AS coninhcount, true AS connoinherit,
  mi_columns AS conkey, NULL::int2[] AS confkey, NULL::text AS conbin
FROM manto_indexes JOIN manto_relations ON mr_oid = mi_oid JOIN manto_schemas ON ms_name = mr_schema
WHERE mi_primary;

VIEW pg_description AS
SELECT mr_oid AS objoid, 1259::int8 AS classoid, 0 AS objsubid, mr_comment AS description FROM manto_relations WHERE mr_comment IS NOT NULL;

VIEW pg_foreign_table AS
SELECT mr_oid AS ftrelid, 0::int8 AS ftserver, NULL::text[] AS ftoptions FROM manto_relations WHERE mr_kind = 'f';

VIEW pg_am AS
SELECT * FROM (VALUES (2::int8, 'heap', 't'), (403::int8, 'btree', 'i')) AS methods(oid, amname, amtype);

VIEW pg_database AS
SELECT 5::int8 AS oid, mx_database AS datname, 10::int8 AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
  true AS datallowconn, -1 AS datconnlimit, 0::int8 AS dattablespace, 'C' AS datcollate, 'C' AS datctype, NULL::text AS daticulocale,
  NULL::text[] AS datacl
FROM manto_session;

VIEW pg_roles AS
SELECT mx_user AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin,
  false AS rolreplication, -1 AS rolconnlimit, NULL::timestamptz AS rolvaliduntil, false AS rolbypassrls, NULL::text[] AS rolconfig,
  10::int8 AS oid
FROM manto_session;

VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper, rolvaliduntil AS valuntil FROM pg_roles;

VIEW pg_settings AS
SELECT mg_name AS name, mg_value AS setting, NULL::text AS unit, 'string' AS vartype FROM manto_settings;

VIEW pg_tables AS
SELECT mr_schema AS schemaname, mr_name AS tablename, mx_user AS tableowner, NULL::text AS tablespace, true AS hasindexes,
  false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM manto_relations, manto_session WHERE mr_kind = 'r';

VIEW pg_views AS
SELECT mr_schema AS schemaname, mr_name AS viewname, mx_user AS viewowner, mr_definition AS definition
FROM manto_relations, manto_session WHERE mr_kind = 'v';

VIEW pg_indexes AS
SELECT i.mr_schema AS schemaname, t.mr_name AS tablename, i.mr_name AS indexname, NULL::text AS tablespace, i.mr_definition AS indexdef
FROM manto_indexes JOIN manto_relations i ON i.mr_oid = mi_oid JOIN manto_relations t ON t.mr_oid = mi_table;

VIEW pg_get_keywords AS
SELECT unnest(string_split(mx_reserved, ' ')) AS word, 'R' AS catcode FROM manto_session;
