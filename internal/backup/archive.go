package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // the scheme s3
	"gocloud.dev/gcerrors"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	formatVersion = 1
	labelName     = "manto-backup"
	// maxObjectBytes bounds an object once it is decompressed.
	maxObjectBytes = 1 << 30
)

// label is an archive's first object.
type label struct {
	Version   int       `json:"version"`
	ClusterID uuid.UUID `json:"cluster_id"`
}

// archive is a place for objects. Each is compressed, with a checksum, and appears whole or not at all.
// Neither kind of bucket holds anything that needs closing.
type archive struct {
	url    string
	bucket *blob.Bucket
}

// These options are valid, so neither constructor can fail.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithZeroFrames(true))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObjectBytes), zstd.WithDecoderConcurrency(2))
)

// Absolute returns a location that means the same in any working directory.
func Absolute(location string) (string, error) {
	if strings.Contains(location, "://") {
		return location, nil
	}
	return filepath.Abs(location)
}

func openBucket(ctx context.Context, location string, create bool) (*blob.Bucket, error) {
	if dir := strings.TrimPrefix(location, "file://"); filepath.IsAbs(dir) {
		return fileblob.OpenBucket(dir, &fileblob.Options{CreateDir: create, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	}
	parsed, err := url.Parse(location)
	if err != nil || parsed.Scheme != "s3" || parsed.Host == "" || parsed.User != nil {
		return nil, errors.New("give an absolute directory, or s3://BUCKET/PREFIX with credentials in the nodes' AWS_* variables")
	}
	bucket, err := blob.OpenBucket(ctx, location)
	if prefix := strings.Trim(parsed.Path, "/"); err == nil && prefix != "" {
		bucket = blob.PrefixedBucket(bucket, prefix+"/")
	}
	return bucket, err
}

// open returns an archive and its label, which is nil if it is new.
func open(ctx context.Context, location string, create bool) (*archive, *label, error) {
	bucket, err := openBucket(ctx, location, create)
	if err != nil {
		return nil, nil, cqlerr.Invalidf("Cannot open the place for backups: %v", err)
	}
	a, found := &archive{location, bucket}, new(label)
	if err := a.getJSON(ctx, labelName, found); errors.Is(err, fs.ErrNotExist) {
		return a, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if found.Version != formatVersion {
		return nil, nil, cqlerr.Invalidf("The backups in %s have format version %d, and this program reads version %d", location, found.Version, formatVersion)
	}
	return a, found, nil
}

func openExisting(ctx context.Context, location string) (*archive, error) {
	a, found, err := open(ctx, location, false)
	if err == nil && found == nil {
		err = cqlerr.Invalidf("There is no backup in %s. A directory must be one that all nodes share", location)
	}
	return a, err
}

// openForCluster refuses another cluster's archive, so that a new and empty cluster cannot bury a lost one's last point.
func openForCluster(ctx context.Context, location string, cluster uuid.UUID) (*archive, error) {
	a, found, err := open(ctx, location, true)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return a, a.putJSON(ctx, labelName, label{formatVersion, cluster})
	case found.ClusterID != cluster:
		return nil, cqlerr.Invalidf("%s holds the backups of another cluster; choose another directory or prefix", location)
	}
	return a, nil
}

// put returns the size of what it has stored.
func (a *archive) put(ctx context.Context, name string, data []byte) (int64, error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	var file *os.File
	data = compressor.EncodeAll(data, nil)
	w, err := a.bucket.NewWriter(ctx, name, &blob.WriterOptions{ContentType: "application/zstd", BeforeWrite: func(as func(any) bool) error {
		as(&file)
		return nil
	}})
	if err == nil {
		if _, err = w.Write(data); err == nil && file != nil {
			err = file.Sync()
		}
		if err != nil {
			abandon()
		}
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		return 0, fmt.Errorf("writing to %s: %w", a.url, err)
	}
	return int64(len(data)), nil
}

func (a *archive) get(ctx context.Context, name string) ([]byte, error) {
	data, err := a.bucket.ReadAll(ctx, name)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fmt.Errorf("%s in %s: %w", name, a.url, fs.ErrNotExist)
	} else if err != nil {
		return nil, fmt.Errorf("reading from %s: %w", a.url, err)
	}
	if data, err = decompressor.DecodeAll(data, nil); err != nil || len(data) == 0 {
		return nil, fmt.Errorf("%s in %s is damaged: %w", name, a.url, errors.Join(err, io.ErrUnexpectedEOF))
	}
	return data, nil
}

func (a *archive) putJSON(ctx context.Context, name string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = a.put(ctx, name, data)
	}
	return err
}

func (a *archive) getJSON(ctx context.Context, name string, into any) error {
	data, err := a.get(ctx, name)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// list yields in order the names that start with a prefix, and then perhaps an error.
func (a *archive) list(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for objects := a.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
			object, err := objects.Next(ctx)
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield("", fmt.Errorf("listing %s: %w", a.url, err))
				}
				return
			}
			// A directory shows the objects that are being written, or that a crash left unfinished.
			if !strings.HasSuffix(object.Key, ".tmp") && !yield(object.Key, nil) {
				return
			}
		}
	}
}
