package record

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// StandardInput is the path that stands for it.
	StandardInput = "-"
	// maxWindowBytes bounds the memory that a zstd stream may ask for. It is the zstd command's own default.
	maxWindowBytes = 128 << 20
	readBytes      = 64 << 10
)

// Input is a file, or a member of a zip archive. It can be read any number of times.
type Input struct {
	// Name is what messages call it.
	Name string
	// Path, Size and Modified identify the content. Size is that of a member when unpacked.
	Path     string
	Size     int64
	Modified time.Time

	member *zip.File
	owner  *Inputs
}

// Inputs holds the inputs of one import, in order.
type Inputs struct {
	All []*Input
	// Scratch is a directory that lasts until Close.
	Scratch string
	// MaxBytes, unless it is 0, bounds what an input may unpack to.
	MaxBytes int64

	archives []io.Closer
}

// Find expands patterns and archives. What can be read only once, such as a pipe, is copied to the scratch directory.
func Find(patterns []string, stdin io.Reader) (_ *Inputs, err error) {
	inputs := new(Inputs)
	if inputs.Scratch, err = os.MkdirTemp("", "manto-import"); err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		if err := inputs.addPattern(pattern, stdin); err != nil {
			return nil, errors.Join(err, inputs.Close())
		}
	}
	return inputs, nil
}

// Close removes the scratch directory.
func (s *Inputs) Close() error {
	for _, archive := range s.archives {
		_ = archive.Close() // It was only read.
	}
	return os.RemoveAll(s.Scratch)
}

func (s *Inputs) addPattern(pattern string, stdin io.Reader) error {
	if pattern == StandardInput {
		return s.addStream("stdin", stdin)
	}
	paths := []string{pattern}
	if _, err := os.Stat(pattern); errors.Is(err, fs.ErrNotExist) {
		if paths, _ = filepath.Glob(pattern); len(paths) == 0 {
			return fmt.Errorf("no file matches %s", pattern)
		}
	}
	for _, each := range paths {
		if err := s.addFile(each, each); err != nil {
			return err
		}
	}
	return nil
}

func (s *Inputs) addStream(name string, source io.Reader) error {
	spooled, err := Spool(s.Scratch, source)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return s.addFile(name, spooled)
}

func (s *Inputs) addFile(name, location string) error {
	file, err := os.Open(location)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a directory; name its files, as in %s", name, filepath.Join(name, "*.csv"))
	case !info.Mode().IsRegular():
		return s.addStream(name, file)
	}
	input := Input{Name: name, Size: info.Size(), Modified: info.ModTime(), owner: s}
	if input.Path, err = filepath.Abs(location); err != nil {
		return err
	}
	if start := (&stream{Reader: bufio.NewReader(file)}); start.startsWith("PK\x03\x04") {
		return s.addArchive(input)
	}
	s.All = append(s.All, &input)
	return nil
}

func (s *Inputs) addArchive(whole Input) error {
	archive, err := zip.OpenReader(whole.Path)
	if err != nil {
		return fmt.Errorf("%s: %w", whole.Name, err)
	}
	s.archives = append(s.archives, archive)
	before := len(s.All)
	for _, member := range archive.File {
		base := strings.ToLower(path.Base(member.Name))
		switch {
		case base == "[content_types].xml" || base == "mimetype":
			return fmt.Errorf("%s is a workbook; save its sheet as CSV", whole.Name)
		case member.FileInfo().IsDir(), strings.HasPrefix(base, "."), strings.HasPrefix(base, "readme"), strings.HasPrefix(base, "license"):
			continue
		}
		input := whole
		input.Name, input.Size, input.member = whole.Name+"/"+member.Name, int64(member.UncompressedSize64), member
		s.All = append(s.All, &input)
	}
	if len(s.All) == before {
		return fmt.Errorf("%s holds no data file", whole.Name)
	}
	return nil
}

// plainName leaves out the extension of a compression.
func (in *Input) plainName() string {
	switch extension := filepath.Ext(in.Name); strings.ToLower(extension) {
	case ".gz", ".zst", ".zstd":
		return strings.TrimSuffix(in.Name, extension)
	}
	return in.Name
}

// Stem is the input's name without its directory and extensions.
func (in *Input) Stem() string {
	name := filepath.Base(in.plainName())
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// stream is an input's content, unpacked.
type stream struct {
	*bufio.Reader
	stored   *meter
	size     int64
	unpacked bool
	closers  []io.Closer
}

func (in *Input) open() (_ *stream, err error) {
	var file io.ReadCloser
	if in.member != nil {
		file, err = in.member.Open()
	} else {
		file, err = os.Open(in.Path)
	}
	if err != nil {
		return nil, err
	}
	s := &stream{stored: &meter{source: file, limit: in.owner.MaxBytes}, size: in.Size, unpacked: in.member != nil, closers: []io.Closer{file}}
	s.Reader = bufio.NewReaderSize(s.stored, readBytes)
	unpacker, err := s.unpacker()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	} else if unpacker != nil {
		s.Reader = bufio.NewReaderSize(&meter{source: unpacker, limit: in.owner.MaxBytes}, readBytes)
		s.unpacked, s.closers = true, append(s.closers, unpacker)
	}
	return s, nil
}

// unpacker returns nil if the stream is not compressed.
func (s *stream) unpacker() (io.ReadCloser, error) {
	switch {
	case s.startsWith("\x1f\x8b"):
		return gzip.NewReader(s.Reader)
	case s.startsWith("\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(s.Reader, zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, nil
}

func (s *stream) startsWith(magic string) bool {
	start, _ := s.Peek(len(magic)) // A shorter stream does not match.
	return string(start) == magic
}

func (s *stream) Progress() float64 { return float64(s.stored.count) / float64(max(s.size, 1)) }

func (s *stream) Close() (err error) {
	for _, closer := range s.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// meter counts what is read, and fails past a limit, unless that is 0.
type meter struct {
	source       io.Reader
	count, limit int64
}

func (m *meter) Read(buffer []byte) (int, error) {
	n, err := m.source.Read(buffer)
	if m.count += int64(n); m.limit > 0 && m.count > m.limit {
		return 0, fmt.Errorf("it unpacks to more than the limit of %d bytes", m.limit)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, errors.New("the compressed file is cut short")
	}
	return n, err
}
