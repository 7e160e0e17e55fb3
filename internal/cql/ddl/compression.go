package ddl

import (
	"cmp"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
)

const compressorPackage = "org.apache.cassandra.io.compress."

// compressors holds the options of each class.
var compressors = map[string]subOptions{
	"LZ4Compressor": {
		"lz4_compressor_type": oneOf("Invalid compressor type '%s' specified for LZ4 parameter '%s'. Valid options are [high, fast].",
			"high", "fast"),
		"lz4_high_compressor_level": between(1, 17, "Invalid value [%s] for parameter '%s'. Value must be between 1 and 17."),
	},
	"ZstdCompressor":    {"compression_level": between(-131072, 22, "%[2]s=%[1]s is invalid")},
	"SnappyCompressor":  {},
	"DeflateCompressor": {},
	"NoopCompressor":    {},
}

func compression(options map[string]string) (map[string]string, error) {
	enabled, hasEnabled := take(options, "enabled")
	class, hasClass := options["class"]
	switch disabled := hasEnabled && !strings.EqualFold(enabled, "true"); {
	case disabled && len(options) > 0:
		return nil, cqlerr.Configf("If the 'enabled' option is set to false no other options must be specified")
	case disabled || !hasEnabled && len(options) == 0:
		return map[string]string{"enabled": "false"}, nil
	case !hasClass:
		return nil, cqlerr.Configf("Missing sub-option 'class' for the 'compression' option.")
	case class == "":
		return nil, cqlerr.Configf("The 'class' option must not be empty. To disable compression use 'enabled' : false")
	}
	delete(options, "class")
	kept := map[string]string{"class": qualifiedClass(compressorPackage, class), "chunk_length_in_kb": "16"}
	if err := cmp.Or(chunkLength(options, kept), compressRatio(options, kept)); err != nil {
		return nil, err
	}
	rules, known := compressors[strings.TrimPrefix(kept["class"], compressorPackage)]
	if !known {
		return nil, cqlerr.Configf("Could not create Compression for type %s%s", kept["class"], suggestClass(class, compressors))
	}
	unknown, err := rules.check(options)
	if err == nil && len(unknown) > 0 {
		err = cqlerr.Configf("Unknown compression options %s", sortedKeys(unknown)[0])
	}
	maps.Copy(kept, options)
	return kept, err
}

func chunkLength(options, kept map[string]string) error {
	const name = "chunk_length_in_kb"
	text, given := take(options, name)
	switch length, ok := parseInt32(text); {
	case !given:
	case !ok:
		return cqlerr.Configf("Invalid value for %s", name)
	case length > math.MaxInt32/1024:
		return cqlerr.Configf("Value of %s is too large (%d)", name, length)
	case length <= 0:
		return cqlerr.Configf("Invalid negative or null %s", name)
	case length&(length-1) != 0:
		return cqlerr.Configf("%s must be a power of 2", name)
	default:
		kept[name] = strconv.Itoa(length)
	}
	return nil
}

func compressRatio(options, kept map[string]string) error {
	const name = "min_compress_ratio"
	text, given := take(options, name)
	switch ratio, err := strconv.ParseFloat(text, 64); {
	case !given || err == nil && ratio == 0:
	case err != nil:
		return cqlerr.Configf("Invalid value for %s", name)
	case ratio < 0:
		return cqlerr.Configf("Invalid negative %s", name)
	case ratio < 1:
		return cqlerr.Configf("%s can either be 0 or greater than or equal to 1", name)
	default:
		kept[name] = cqltype.FormatFloat(ratio, 64)
	}
	return nil
}
