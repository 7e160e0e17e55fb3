-- The base relations, which catalog.go fills. A macro's subquery has its caller's expression pasted in, so the columns
-- have a prefix that keeps them from capturing the caller's names.

TABLE manto_schemas (ms_oid oid, ms_name text);
TABLE manto_relations (mr_oid oid, mr_schema text, mr_name text, mr_kind text, mr_columns int2, mr_visible bool, mr_definition text,
  mr_comment text);
TABLE manto_columns (mc_relation oid, mc_number int2, mc_name text, mc_type oid, mc_size int2, mc_key bool);
TABLE manto_indexes (mi_oid oid, mi_table oid, mi_primary bool, mi_columns int2[], mi_list text);
TABLE manto_types (mt_oid oid, mt_name text, mt_printed text, mt_size int2, mt_category text, mt_element oid, mt_array oid);
TABLE manto_names (mn_kind text, mn_oid oid, mn_name text, mn_printed bool);
TABLE manto_session (mx_user text, mx_database text, mx_schema text, mx_path text, mx_version text, mx_reserved text,
  mx_process int4);
TABLE manto_settings (mg_name text, mg_value text);
TABLE pg_cursors (name text, statement text, is_holdable bool, is_binary bool, is_scrollable bool);

-- Catalogs of what Manto does not have. They are empty, and have the columns that tools mention.

TABLE pg_attrdef (oid oid, adrelid oid, adnum int2, adbin text);
TABLE pg_auth_members (roleid oid, member oid, grantor oid, admin_option bool);
TABLE pg_collation (oid oid, collname text, collnamespace oid, collowner oid, collprovider text, collisdeterministic bool,
  collencoding int4, collcollate text, collctype text);
TABLE pg_depend (classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4, deptype text);
TABLE pg_enum (oid oid, enumtypid oid, enumsortorder float4, enumlabel text);
TABLE pg_extension (oid oid, extname text, extowner oid, extnamespace oid, extrelocatable bool, extversion text);
TABLE pg_foreign_server (oid oid, srvname text, srvowner oid, srvfdw oid, srvoptions text[]);
TABLE pg_inherits (inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool);
TABLE pg_language (oid oid, lanname text);
TABLE pg_matviews (schemaname text, matviewname text, matviewowner text, tablespace text, hasindexes bool, ispopulated bool,
  definition text);
TABLE pg_opclass (oid oid, opcmethod oid, opcname text, opcnamespace oid, opcowner oid, opcfamily oid, opcintype oid, opcdefault bool);
TABLE pg_partitioned_table (partrelid oid, partstrat text, partnatts int2, partdefid oid, partattrs int2[]);
TABLE pg_policy (oid oid, polname text, polrelid oid, polcmd text, polpermissive bool, polroles oid[], polqual text, polwithcheck text);
TABLE pg_proc (oid oid, proname text, pronamespace oid, proowner oid, prolang oid, prokind text, prosecdef bool, proisstrict bool,
  proretset bool, provolatile text, proparallel text, pronargs int2, prorettype oid, proargtypes oid[], proallargtypes oid[],
  proargmodes text[], proargnames text[], prosrc text, proacl text[]);
TABLE pg_publication (oid oid, pubname text, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool,
  pubtruncate bool, pubviaroot bool);
TABLE pg_publication_namespace (oid oid, pnpubid oid, pnnspid oid);
TABLE pg_publication_rel (oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2[]);
TABLE pg_range (rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid);
TABLE pg_rewrite (oid oid, rulename text, ev_class oid, ev_type text, ev_enabled text, is_instead bool);
TABLE pg_sequence (seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool);
TABLE pg_shdescription (objoid oid, classoid oid, description text);
TABLE pg_stat_user_tables (relid oid, schemaname text, relname text, n_live_tup int8, n_dead_tup int8);
TABLE pg_statistic_ext (oid oid, stxrelid oid, stxname text, stxnamespace oid, stxowner oid, stxstattarget int4, stxkeys int2[],
  stxkind text[]);
TABLE pg_tablespace (oid oid, spcname text, spcowner oid, spcacl text[], spcoptions text[]);
TABLE pg_trigger (oid oid, tgrelid oid, tgparentid oid, tgname text, tgfoid oid, tgtype int2, tgenabled text, tgisinternal bool,
  tgconstrrelid oid, tgconstraint oid, tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgargs bytea);
