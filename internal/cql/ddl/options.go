package ddl

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/modify"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

const (
	bloomOption = "bloom_filter_fp_chance"
	// minBloomChance is the best that Cassandra's filters can do.
	minBloomChance = 6.71e-05
)

// withOptions returns a copy of a table or view after ALTER ... WITH.
func (e *edit) withOptions(table *schema.Table, properties ast.Properties) (*schema.Table, error) {
	next := *table
	if _, given := properties["id"]; given {
		return nil, cqlerr.Configf("Cannot alter table id.")
	}
	return &next, e.setOptions(&next, properties)
}

func (e *edit) setOptions(table *schema.Table, properties ast.Properties) error {
	known := []string{"id"}
	for _, option := range schema.TableOptions {
		known = append(known, option.Name)
	}
	if err := checkPropertyNames(properties, known...); err != nil {
		return err
	}
	options := map[string]schema.OptionValue{}
	maps.Copy(options, table.Options)
	for _, option := range schema.TableOptions {
		if _, given := properties[option.Name]; !given || option.Name == "extensions" {
			continue
		}
		value, err := optionValue(option, properties)
		if err != nil {
			return err
		}
		number, _ := parseInt32(value.Text)
		switch {
		case option.Name == "default_time_to_live":
			table.DefaultTTL = int32(number)
		case option.Name == "gc_grace_seconds":
			table.GCGraceSeconds = int32(number)
		case reflect.DeepEqual(value, option.Default):
			delete(options, option.Name)
		default:
			options[option.Name] = value
		}
		if option.Name == "cdc" && value.Text == "true" && !e.scope.Strict {
			e.warn("cdc has no effect in Manto. A materialized view TO a Kafka table publishes a table's changes")
		}
	}
	if table.Options = options; len(options) == 0 {
		table.Options = nil
	}
	return checkRanges(table)
}

// optionValue checks an option and returns it in its usual spelling.
func optionValue(option schema.TableOption, properties ast.Properties) (value schema.OptionValue, err error) {
	name := option.Name
	if option.Kind == cqltype.KindMap {
		if value.Map, err = mapProperty(properties, name); err == nil {
			value.Map, err = mapOptions[name](value.Map)
		}
		return value, err
	}
	text, err := textProperty(name, properties[name])
	if err != nil {
		return value, err
	}
	switch option.Kind {
	case cqltype.KindBoolean:
		on, err := booleanProperty(name, properties[name])
		return schema.OptionValue{Text: strconv.FormatBool(on)}, err
	case cqltype.KindInt:
		if number, ok := parseInt32(text); ok {
			return schema.OptionValue{Text: strconv.Itoa(number)}, nil
		}
		return value, cqlerr.Syntaxf("Invalid integer value %s for '%s'", text, name)
	case cqltype.KindDouble:
		if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(number) {
			return schema.OptionValue{Text: cqltype.FormatFloat(number, 64)}, nil
		}
		return value, cqlerr.Syntaxf("Invalid double value %s for '%s'", text, name)
	}
	value.Text, err = textOption(name, text)
	return value, err
}

var mapOptions = map[string]func(map[string]string) (map[string]string, error){
	"caching": caching, "compaction": compaction, "compression": compression,
}

func textOption(name, text string) (string, error) {
	switch name {
	case "speculative_retry", "additional_write_policy":
		return retryPolicy(text)
	case "memtable":
		if text != "default" && text != "trie" && text != "skiplist" {
			return "", cqlerr.Configf(`Memtable configuration "%s" not found.`, text)
		}
	case "read_repair":
		if text = strings.ToUpper(text); text != "BLOCKING" && text != "NONE" {
			return "", cqlerr.Configf("Invalid value %s for option 'read_repair': only 'BLOCKING' and 'NONE' are allowed", text)
		}
	}
	return text, nil
}

func checkRanges(table *schema.Table) error {
	number := func(name string) float64 {
		value, _ := strconv.ParseFloat(table.Option(name).Text, 64)
		return value
	}
	require := func(ok bool, name, rule string) error {
		return unless(ok, cqlerr.Configf("%s must be %s (got %s)", name, rule, table.Option(name).Text))
	}
	atLeast := func(name string, least int) error {
		return require(number(name) >= float64(least), name, "greater than or equal to "+strconv.Itoa(least))
	}
	bloom, crc := number(bloomOption), number("crc_check_chance")
	return cmp.Or(
		require(bloom > minBloomChance && bloom <= 1, bloomOption, "larger than 6.71E-5 and less than or equal to 1.0"),
		require(crc >= 0 && crc <= 1, "crc_check_chance", "larger than or equal to 0 and smaller than or equal to 1.0"),
		atLeast("default_time_to_live", 0),
		require(table.DefaultTTL <= modify.MaxTTL, "default_time_to_live", "less than or equal to "+strconv.Itoa(modify.MaxTTL)),
		atLeast("gc_grace_seconds", 0),
		atLeast("min_index_interval", 1),
		require(number("max_index_interval") >= number("min_index_interval"), "max_index_interval",
			"greater than or equal to min_index_interval ("+table.Option("min_index_interval").Text+")"),
		atLeast("memtable_flush_period_in_ms", 0),
	)
}

func caching(options map[string]string) (map[string]string, error) {
	kept := map[string]string{"keys": "NONE", "rows_per_partition": "NONE"}
	if keys, given := take(options, "keys"); given {
		if kept["keys"] = strings.ToUpper(keys); kept["keys"] != "ALL" && kept["keys"] != "NONE" {
			return nil, cqlerr.Configf("Invalid value '%s' for caching sub-option 'keys': only 'ALL' and 'NONE' are allowed", keys)
		}
	}
	if rows, given := take(options, "rows_per_partition"); given {
		switch count, isNumber := parseInt32(rows); {
		case strings.EqualFold(rows, "ALL") || isNumber && count == math.MaxInt32:
			kept["rows_per_partition"] = "ALL"
		case isNumber && count > 0:
			kept["rows_per_partition"] = strconv.Itoa(count)
		case !strings.EqualFold(rows, "NONE") && (!isNumber || count < 0):
			return nil, cqlerr.Configf("Invalid value '%s' for caching sub-option 'rows_per_partition': "+
				"only 'ALL', 'NONE', and integer values are allowed", rows)
		}
	}
	if len(options) > 0 {
		return nil, cqlerr.Configf("Invalid caching sub-options %s: only 'keys' and 'rows_per_partition' are allowed", bracketed(options))
	}
	return kept, nil
}

var (
	plainPolicy  = regexp.MustCompile(`(?i)^([0-9.]+)(p|percentile|ms)$`)
	hybridPolicy = regexp.MustCompile(`(?i)^(MIN|MAX)\(([0-9.]+[a-z]+)\s*,\s*([0-9.]+[a-z]+)\)$`)
)

func retryPolicy(text string) (string, error) {
	const refusal = "Invalid value %s for option 'speculative_retry'"
	switch upper := strings.ToUpper(text); upper {
	case "ALWAYS":
		return upper, nil
	case "NEVER", "NONE":
		return "NEVER", nil
	}
	if parts := hybridPolicy.FindStringSubmatch(text); parts != nil {
		percentile, firstErr := retryPolicy(parts[2])
		fixed, secondErr := retryPolicy(parts[3])
		if strings.HasSuffix(percentile, "ms") {
			percentile, fixed = fixed, percentile
		}
		if cmp.Or(firstErr, secondErr) != nil {
			return "", cqlerr.Configf(refusal, text)
		} else if !strings.HasSuffix(percentile, "p") || !strings.HasSuffix(fixed, "ms") {
			return "", cqlerr.Configf(refusal+": MIN()/MAX() arguments should be of different types", text)
		}
		return strings.ToUpper(parts[1]) + "(" + percentile + "," + fixed + ")", nil
	}
	parts := plainPolicy.FindStringSubmatch(text)
	if parts == nil {
		return "", cqlerr.Configf(refusal, text)
	}
	switch amount, err := strconv.ParseFloat(parts[1], 64); {
	case err != nil:
		return "", cqlerr.Configf(refusal, text)
	case strings.EqualFold(parts[2], "ms"):
		return strconv.Itoa(int(min(amount, math.MaxInt32))) + "ms", nil
	case amount <= 0 || amount >= 100:
		return "", cqlerr.Configf("Invalid value %s for PERCENTILE option 'speculative_retry': must be between (0.0 and 100.0)", text)
	default:
		return strconv.FormatFloat(math.RoundToEven(amount*1e4)/1e4, 'f', -1, 64) + "p", nil
	}
}
