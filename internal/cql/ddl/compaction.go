package ddl

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	compactionPackage = "org.apache.cassandra.db.compaction."
	leveledCompaction = compactionPackage + "LeveledCompactionStrategy"
)

var (
	flag      = satisfying(isBoolean, "%[2]s should either be 'true' or 'false', not %[1]s")
	positive  = allOf(integer, atLeast(1, "%[2]s must be larger than 0, but was %[1]s"))
	integer   = between(math.MinInt32, math.MaxInt32, "%s is not a parsable int (base10) for %s")
	decimal   = satisfying(func(value string) bool { return !math.IsNaN(decimalOf(value)) }, "%s is not a parsable float for %s")
	count     = between(0, math.MaxInt32, "Invalid value %s for '%s' compaction sub-option - must be an integer")
	largeSize = allOf(
		satisfying(isByteSize, "%[2]s %[1]s is not a valid size in bytes"),
		satisfying(func(text string) bool { return bytesOf(text) >= 1<<20 }, "%[2]s %[1]s is not acceptable, size must be at least 1.000MiB"),
		satisfying(func(text string) bool { return bytesOf(text) < 1<<63 }, "%[2]s %[1]s is out of range of Long."))

	byteSize = regexp.MustCompile(`^([0-9.]+(?:[eE][+-]?\d+)?) ?(?:([kKMGTPE])(i?))?B$`)
	scaling  = regexp.MustCompile(`^\s*(?:N|[LT]\d+|[+-]?\d+)\s*(?:,\s*(?:N|[LT]\d+|[+-]?\d+)\s*)*$`)
)

var commonCompaction = subOptions{
	"enabled":                        flag,
	"log_all":                        satisfying(isBoolean, "'%[2]s' should either be 'true' or 'false', not %[1]s"),
	"only_purge_repaired_tombstones": anything,
	"tombstone_compaction_interval":  atLeast(0, "%[2]s must be greater than 0, but was %[1]s"),
	"unchecked_tombstone_compaction": satisfying(isBoolean, "'%[2]s' should be either 'true' or 'false', not '%[1]s'"),
	"tombstone_threshold": satisfying(func(value string) bool { return decimalOf(value) >= 0 },
		"%[2]s must be greater than 0, but was %[1]s"),
	"provide_overlapping_tombstones": satisfying(inAnyCase("NONE", "ROW", "CELL"),
		"Invalid value %s for '%s' compaction sub-option - must be one of the following [NONE, ROW, CELL]."),
}

var sizeTiered = merged(commonCompaction, subOptions{
	"min_threshold": count, "max_threshold": count, "bucket_low": decimal, "bucket_high": decimal,
	"min_sstable_size": atLeast(0, "%[2]s must be non negative: %[1]s"),
})

// strategies holds the options of each class.
var strategies = map[string]subOptions{
	"SizeTieredCompactionStrategy": sizeTiered,
	"LeveledCompactionStrategy": merged(sizeTiered, subOptions{
		"sstable_size_in_mb": positive, "fanout_size": positive, "single_sstable_uplevel": anything,
	}),
	"TimeWindowCompactionStrategy": merged(sizeTiered, subOptions{
		"timestamp_resolution":   oneOf("%s is not valid for %s", "SECONDS", "MILLISECONDS", "MICROSECONDS", "NANOSECONDS"),
		"compaction_window_unit": oneOf("%s is not valid for %s", "MINUTES", "HOURS", "DAYS"),
		"compaction_window_size": allOf(integer, atLeast(1, "%s must be greater than 1 for %s")),

		"expired_sstable_check_frequency_seconds": atLeast(0, "%[2]s must not be negative, but was %[1]s"),
		"unsafe_aggressive_sstable_expiration":    satisfying(isBoolean, "%[2]s is not 'true' or 'false' (%[1]s)"),
	}),
	"UnifiedCompactionStrategy": merged(commonCompaction, subOptions{
		"scaling_parameters":      satisfying(scaling.MatchString, "Scaling parameter %s of %s must be N, Lx, Tx or an integer"),
		"base_shard_count":        allOf(integer, atLeast(1, "Invalid configuration, %[2]s should be positive: %[1]s")),
		"max_sstables_to_compact": integer,
		"target_sstable_size":     largeSize,
		"flush_size_override":     largeSize,
		"min_sstable_size":        satisfying(isByteSize, "%s is not a valid size in bytes for %s"),
		"sstable_growth":          satisfying(isFraction, "%[2]s %[1]s must be between 0 and 1"),
		"overlap_inclusion_method": satisfying(inAnyCase("NONE", "SINGLE", "TRANSITIVE"),
			"Invalid overlap inclusion method %s. The valid options for %s are [NONE, SINGLE, TRANSITIVE]."),

		"expired_sstable_check_frequency_seconds": atLeast(1, "Invalid configuration, %[2]s should be positive: %[1]s"),
		"unsafe_aggressive_sstable_expiration":    flag,
	}),
}

func compaction(options map[string]string) (map[string]string, error) {
	written, given := take(options, "class")
	if !given {
		return nil, cqlerr.Configf("Missing sub-option 'class' for the 'compaction' option")
	}
	class := qualifiedClass(compactionPackage, written)
	simpleName := strings.TrimPrefix(class, compactionPackage)
	rules, known := strategies[simpleName]
	if !known {
		return nil, cqlerr.Configf("Unable to find compaction strategy class '%s'%s", class, suggestClass(written, strategies))
	}
	unknown, err := rules.check(options)
	if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, cqlerr.Configf("Properties specified %s are not understood by %s", bracketed(unknown), simpleName)
	}
	options["class"] = class
	if rules["min_threshold"] == nil {
		return options, checkSizes(options)
	}
	options["min_threshold"], options["max_threshold"] = cmp.Or(options["min_threshold"], "4"), cmp.Or(options["max_threshold"], "32")
	return options, checkTiers(options)
}

func checkTiers(options map[string]string) error {
	low, high := cmp.Or(options["bucket_low"], "0.5"), cmp.Or(options["bucket_high"], "1.5")
	least, _ := parseInt32(options["min_threshold"])
	most, _ := parseInt32(options["max_threshold"])
	switch {
	case decimalOf(high) <= decimalOf(low):
		return cqlerr.Configf("bucket_high value (%s) is less than or equal to the bucket_low value (%s)", high, low)
	case least == 0 || most == 0:
		return cqlerr.Configf("Disabling compaction by setting compaction thresholds to 0 has been removed, " +
			"set the compaction option 'enabled' to false instead.")
	case least == 1:
		return cqlerr.Configf("Min compaction threshold cannot be less than 2 (got 1)")
	case least > most:
		return cqlerr.Configf("Min compaction threshold (got %d) cannot be greater than max compaction threshold (got %d)", least, most)
	}
	return nil
}

// decimalOf returns NaN for text that is not a number.
func decimalOf(text string) float64 {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number
	}
	return math.NaN()
}

func isFraction(text string) bool {
	number, isPercent := strings.CutSuffix(text, "%")
	return decimalOf(number) >= 0 && (decimalOf(number) <= 1 || isPercent && decimalOf(number) <= 100)
}

func inAnyCase(allowed ...string) func(string) bool {
	return func(value string) bool { return slices.Contains(allowed, strings.ToUpper(value)) }
}

func checkSizes(options map[string]string) error {
	least, target := options["min_sstable_size"], cmp.Or(options["target_sstable_size"], "1GiB")
	if least != "" && bytesOf(least) >= bytesOf(target)/math.Sqrt2 {
		return cqlerr.Configf("Invalid configuration, min_sstable_size (%s) should be less than 70%% of the targetSSTableSize (%s)",
			least, target)
	}
	return nil
}

func isByteSize(text string) bool { return !math.IsNaN(bytesOf(text)) }

// bytesOf reads a size such as 1GiB. It returns NaN for other text.
func bytesOf(text string) float64 {
	parts := byteSize.FindStringSubmatch(text)
	if parts == nil {
		return math.NaN()
	}
	base := map[string]float64{"": 1000, "i": 1024}[parts[3]]
	return decimalOf(parts[1]) * math.Pow(base, float64(strings.Index(" KMGTPE", strings.ToUpper(parts[2]))))
}
