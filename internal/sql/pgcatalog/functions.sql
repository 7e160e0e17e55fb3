-- The session.

MACRO version(0) AS (SELECT mx_version FROM manto_session);
MACRO current_user(0) AS (SELECT mx_user FROM manto_session);
MACRO pg_get_userbyid(1) AS (SELECT mx_user FROM manto_session);
MACRO current_database(0) AS (SELECT mx_database FROM manto_session);
MACRO current_schema(0) AS (SELECT mx_schema FROM manto_session);
MACRO current_schemas(1) AS
  (SELECT string_split(CASE WHEN $1 THEN 'pg_catalog,' ELSE '' END || replace(mx_path, ',*', ''), ',') FROM manto_session);
MACRO current_setting(1) AS
  coalesce(current_setting($1, true), error('unrecognized configuration parameter "' || $1 || '"'));
MACRO current_setting(2) AS (SELECT mg_value FROM manto_settings WHERE lower(mg_name) = lower($1));
MACRO pg_backend_pid(0) AS (SELECT mx_process FROM manto_session);
MACRO pg_is_in_recovery(0) AS false;
MACRO pg_my_temp_schema(0) AS to_regnamespace('pg_temp');
MACRO pg_is_other_temp_schema(1) AS false;
MACRO pg_encoding_to_char(1) AS 'UTF8';
MACRO pg_client_encoding(0) AS 'UTF8';
MACRO getdatabaseencoding(0) AS 'UTF8';

-- Names and OIDs. The rewrite turns a cast to regclass and its kin into manto_oid, or into manto_name where it is printed.

MACRO manto_find(2) AS (SELECT min(mn_oid) FROM manto_names WHERE mn_kind = $1 AND replace(mn_name, '"', '') = replace($2::text, '"', ''));
MACRO manto_oid(2) AS CASE WHEN $2 IS NOT NULL THEN
  coalesce(try_cast($2::text AS int8), manto_find($1, $2), error('"' || $2::text || '" does not exist')) END;
MACRO manto_name(2) AS
  coalesce((SELECT min(mn_name) FROM manto_names WHERE mn_kind = $1 AND mn_printed AND mn_oid = $2), nullif($2, 0)::text, CASE WHEN $2 = 0 THEN '-' END);
MACRO manto_function(1) AS replace($1::text, 'pg_catalog.', '');
MACRO to_regclass(1) AS manto_find('class', $1);
MACRO to_regtype(1) AS manto_find('type', $1);
MACRO to_regnamespace(1) AS manto_find('namespace', $1);
MACRO format_type(2) AS (SELECT mt_printed FROM manto_types WHERE mt_oid = $1);
MACRO pg_table_is_visible(1) AS ($1::int8 IN (SELECT mr_oid FROM manto_relations WHERE mr_visible));
MACRO pg_type_is_visible(1) AS true;
MACRO pg_function_is_visible(1) AS true;
MACRO pg_collation_is_visible(1) AS true;

-- Definitions and comments.

MACRO pg_get_viewdef(1, 2) AS (SELECT mr_definition FROM manto_relations WHERE mr_oid = manto_oid('class', $1));
MACRO pg_get_indexdef(1) AS (SELECT mr_definition FROM manto_relations WHERE mr_oid = $1);
MACRO pg_get_indexdef(3) AS
  coalesce((SELECT quote_ident(mc_name) FROM manto_columns WHERE mc_relation = $1 AND mc_number = $2), pg_get_indexdef($1));
MACRO pg_get_constraintdef(1, 2) AS (SELECT 'PRIMARY KEY (' || mi_list || ')' FROM manto_indexes WHERE mi_oid = $1 AND mi_primary);
MACRO obj_description(1, 2) AS (SELECT mr_comment FROM manto_relations WHERE mr_oid = $1);
MACRO col_description(2) AS NULL::text;
MACRO shobj_description(2) AS NULL::text;
MACRO pg_get_expr(2, 3) AS $1::text;
MACRO pg_get_serial_sequence(2) AS NULL::text;
MACRO pg_get_partkeydef(1) AS NULL::text;
MACRO pg_get_ruledef(1, 2) AS NULL::text;
MACRO pg_get_triggerdef(1, 2) AS NULL::text;
MACRO pg_get_function_result(1) AS NULL::text;
MACRO pg_get_function_arguments(1) AS NULL::text;
MACRO pg_get_statisticsobjdef_columns(1) AS NULL::text;
MACRO pg_relation_is_publishable(1) AS false;
MACRO pg_indexam_has_property(2) AS false;

-- Sizes are not known here.

MACRO pg_table_size(1) AS NULL::int8;
MACRO pg_relation_size(1, 2) AS NULL::int8;
MACRO pg_total_relation_size(1) AS NULL::int8;
MACRO pg_database_size(1) AS NULL::int8;
MACRO pg_size_pretty(1) AS format_bytes($1::int8);

-- Every object is listed. Permissions are checked when it is used.

MACRO has_table_privilege(2, 3) AS true;
MACRO has_any_column_privilege(2, 3) AS true;
MACRO has_column_privilege(3, 4) AS true;
MACRO has_schema_privilege(2, 3) AS true;
MACRO has_database_privilege(2, 3) AS true;
MACRO pg_has_role(2, 3) AS true;

-- Text, arrays and JSON.

MACRO quote_ident(1) AS CASE WHEN regexp_full_match($1, '[a-z_][a-z0-9_]*') AND $1 NOT IN (SELECT word FROM pg_get_keywords) THEN $1
  ELSE '"' || replace($1, '"', '""') || '"' END;
MACRO quote_literal(1) AS '''' || replace($1::text, '''', '''''') || '''';
MACRO parse_ident(1) AS list_transform(regexp_extract_all($1, '"(?:[^"]|"")*"|[^." ]+'),
  lambda manto_part: CASE WHEN manto_part[1] = '"' THEN replace(manto_part[2:-2], '""', '"') ELSE lower(manto_part) END);
MACRO btrim(1) AS trim($1);
MACRO btrim(2) AS trim($1, $2);
MACRO array_lower(2) AS CASE WHEN len($1) > 0 THEN 1 END;
MACRO array_upper(2) AS nullif(len($1), 0)::int4;
MACRO _pg_expandarray(1) AS unnest(list_transform($1, lambda manto_x, manto_n: {'x': manto_x, 'n': manto_n::int4}));
MACRO _pg_char_max_length(2) AS NULL::int4;

-- Dates as text. The rewrite turns the pattern into one for strftime.

MACRO manto_to_date(2) AS strptime($1, $2)::date;
MACRO manto_to_timestamp(2) AS strptime($1, $2)::timestamptz;
