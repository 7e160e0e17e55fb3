package storage

import (
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/mantodb/manto/internal/row"
)

// formatName carries the version of everything in docs/storage-format.md. Pebble records it as the name of the key order,
// and refuses to open a store that has another.
const formatName = "manto.rows.1"

const (
	// prefixSize is how much of a key Bloom filters hold: table and token, so that one probe rules out a partition.
	prefixSize = row.TokenEnd

	maxBufferBytes = 128 << 20
	tableBytes     = 64 << 20
	// blockBytes is what a read that misses the cache has to decompress.
	blockBytes = 8 << 10
	// A flush waits while level 0 is this deep, which in turn holds writers back.
	maxSublevels = 16
	// damagePause slows whatever has met a damaged file, since Pebble starts a failed compaction again at once.
	damagePause = 250 * time.Millisecond
)

// compression is Zstandard's fastest level for rows, which leaves a fifth less than the LZ family does, and MinLZ for the rest.
var compression = sstable.CompressionProfile{
	Name:                "manto",
	DataBlocks:          sstable.BalancedCompression.DataBlocks,
	ValueBlocks:         sstable.BalancedCompression.ValueBlocks,
	OtherBlocks:         sstable.MinLZCompression.OtherBlocks,
	MinReductionPercent: 12,
}

// bufferBytes is the size at which buffers are flushed. Twice that may be held, and Go's collector may double it again.
func bufferBytes(budget int64) int64 { return min(budget/8, maxBufferBytes) }

// CacheBytes returns the part of a budget that goes to the block cache, which lies outside Go's heap.
func CacheBytes(budget int64) int64 { return budget - 4*bufferBytes(budget) }

func prefixLength(key []byte) int { return min(len(key), prefixSize) }

// prefixSuccessor appends the least prefix above a given one.
func prefixSuccessor(dst, prefix []byte) []byte {
	if len(prefix) < prefixSize {
		return append(append(dst, prefix...), 0)
	}
	return AppendSuccessor(dst, prefix)
}

// AppendSuccessor appends the least key above all those that start with prefix, whose first byte is not 0xff.
func AppendSuccessor(dst, prefix []byte) []byte {
	last := len(prefix) - 1
	for prefix[last] == 0xff {
		last--
	}
	return append(append(dst, prefix[:last]...), prefix[last]+1)
}

func pebbleOptions(options Options) *pebble.Options {
	comparer := *pebble.DefaultComparer
	comparer.Name, comparer.Split, comparer.ImmediateSuccessor = formatName, prefixLength, prefixSuccessor
	config := &pebble.Options{
		FS:                         options.FS,
		Comparer:                   &comparer,
		Merger:                     &pebble.Merger{Name: "manto.cells", Merge: newMerger},
		Logger:                     pebbleLogger{options.Logger},
		FormatMajorVersion:         pebble.FormatTableFormatV6,
		DisableWAL:                 true,
		MemTableSize:               256 << 10,
		CacheSize:                  CacheBytes(options.MemoryBytes),
		L0CompactionThreshold:      6,
		L0StopWritesThreshold:      1 << 10,
		LBaseMaxBytes:              512 << 20,
		CompactionConcurrencyRange: func() (lower, upper int) { return 1, max(1, runtime.GOMAXPROCS(0)/4) },
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { options.Logger.Error("row store: background work failed", "error", err) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				options.Logger.Error("row store: damaged file", "path", info.Path, "error", info.Details)
				if options.OnFailure != nil {
					options.OnFailure(fmt.Errorf("%s is damaged: %w", info.Path, info.Details))
				}
				time.Sleep(damagePause)
			},
		},
	}
	config.Experimental.ReadSamplingMultiplier = -1
	config.Experimental.DisableIngestAsFlushable = func() bool { return true }
	// Pebble takes the later keys of a prefix for old versions, and would keep their values apart. Here they are a partition's rows.
	config.Experimental.SpanPolicyFunc = func([]byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{DisableValueSeparationBySuffix: true}, nil, nil
	}
	for level := range config.Levels {
		config.TargetFileSizes[level] = tableBytes
		config.Levels[level] = pebble.LevelOptions{
			BlockSize:      blockBytes,
			IndexBlockSize: 256 << 10,
			FilterPolicy:   bloom.FilterPolicy(10),
			Compression:    func() *sstable.CompressionProfile { return &compression },
		}
	}
	config.EnsureDefaults()
	return config
}

// merger folds the records of one key. Pebble asks for one at every key that was written by Merge, hence the pool.
type merger struct {
	record, spare []byte
}

const keptMergerBytes = 128 << 10

var mergers = sync.Pool{New: func() any { return new(merger) }}

func newMerger(_, value []byte) (pebble.ValueMerger, error) {
	m := mergers.Get().(*merger)
	m.reset(value)
	return m, nil
}

func (m *merger) reset(value []byte) { m.record = append(m.record[:0], value...) }

// MergeNewer and MergeOlder are alike because records merge the same in any order.
func (m *merger) MergeNewer(value []byte) error { return m.MergeOlder(value) }

func (m *merger) MergeOlder(value []byte) error {
	merged, err := row.Merge(m.spare[:0], m.record, value)
	m.record, m.spare = merged, m.record
	return err
}

func (m *merger) Finish(bool) ([]byte, io.Closer, error) { return m.record, m, nil }

// trim lets go of large buffers. In a pool every merger would come to have them, from one large row.
func (m *merger) trim() {
	if cap(m.record)+cap(m.spare) > keptMergerBytes {
		*m = merger{}
	}
}

func (m *merger) Close() error {
	m.trim()
	mergers.Put(m)
	return nil
}

type pebbleLogger struct {
	logger *slog.Logger
}

func (l pebbleLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error(fmt.Sprintf(format, args...))
}
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("row store: "+format, args...))
}
