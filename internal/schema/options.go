package schema

import (
	"slices"
	"strconv"

	"github.com/mantodb/manto/internal/cqltype"
)

// DefaultGCGraceSeconds is ten days.
const DefaultGCGraceSeconds = 864000

// OptionValue is the value of a table option in the form that DESCRIBE shows: a constant's text, or a map.
type OptionValue struct {
	Text string            `json:"text,omitempty"`
	Map  map[string]string `json:"map,omitempty"`
}

// TableOption is one of Cassandra's table options.
type TableOption struct {
	Name    string
	Kind    cqltype.Kind
	Default OptionValue
}

// TableOptions lists the options in the order of DESCRIBE. Most tune Cassandra's storage engine; they are kept so
// that its schemas and tools work unchanged.
var TableOptions = []TableOption{
	{"additional_write_policy", cqltype.KindText, OptionValue{Text: "99p"}},
	{"allow_auto_snapshot", cqltype.KindBoolean, OptionValue{Text: "true"}},
	{"bloom_filter_fp_chance", cqltype.KindDouble, OptionValue{Text: "0.01"}},
	{"caching", cqltype.KindMap, OptionValue{Map: map[string]string{"keys": "ALL", "rows_per_partition": "NONE"}}},
	{"cdc", cqltype.KindBoolean, OptionValue{Text: "false"}},
	{"comment", cqltype.KindText, OptionValue{}},
	{"compaction", cqltype.KindMap, OptionValue{Map: map[string]string{
		"class": "org.apache.cassandra.db.compaction.UnifiedCompactionStrategy", "scaling_parameters": "T4",
	}}},
	{"compression", cqltype.KindMap, OptionValue{Map: map[string]string{
		"chunk_length_in_kb": "16", "class": "org.apache.cassandra.io.compress.LZ4Compressor",
	}}},
	{"memtable", cqltype.KindText, OptionValue{Text: "default"}},
	{"crc_check_chance", cqltype.KindDouble, OptionValue{Text: "1.0"}},
	{"default_time_to_live", cqltype.KindInt, OptionValue{}},
	{"extensions", cqltype.KindMap, OptionValue{}},
	{"gc_grace_seconds", cqltype.KindInt, OptionValue{}},
	{"incremental_backups", cqltype.KindBoolean, OptionValue{Text: "true"}},
	{"max_index_interval", cqltype.KindInt, OptionValue{Text: "2048"}},
	{"memtable_flush_period_in_ms", cqltype.KindInt, OptionValue{Text: "0"}},
	{"min_index_interval", cqltype.KindInt, OptionValue{Text: "128"}},
	{"read_repair", cqltype.KindText, OptionValue{Text: "BLOCKING"}},
	{"speculative_retry", cqltype.KindText, OptionValue{Text: "99p"}},
}

// Option returns the value of one of TableOptions.
func (t *Table) Option(name string) OptionValue {
	switch name {
	case "default_time_to_live":
		return OptionValue{Text: strconv.Itoa(int(t.DefaultTTL))}
	case "gc_grace_seconds":
		return OptionValue{Text: strconv.Itoa(int(t.GCGraceSeconds))}
	}
	if value, ok := t.Options[name]; ok {
		return value
	}
	return TableOptions[slices.IndexFunc(TableOptions, func(o TableOption) bool { return o.Name == name })].Default
}
