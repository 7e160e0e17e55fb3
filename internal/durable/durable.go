// Package durable writes small files so that a crash leaves either the old contents or the new.
package durable

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// WriteFile replaces a file, and returns once the new contents are on disk. Only one call at a time may use a path.
func WriteFile(fs vfs.FS, path string, data []byte) error {
	temporary := path + ".new"
	file, err := fs.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := fs.Rename(temporary, path); err != nil {
		return err
	}
	return SyncDirectory(fs, fs.PathDir(path))
}

// SyncDirectory puts a directory's list of files on disk.
func SyncDirectory(fs vfs.FS, path string) error {
	directory, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
