package mantotest

import (
	"os"

	"github.com/mantodb/manto/internal/files/upload"
	"github.com/mantodb/manto/internal/files/upload/child"
	"github.com/mantodb/manto/internal/reexec"
)

func init() {
	if os.Getenv(upload.ChildVariable) != "" {
		reexec.Instead(child.RunIfChild)
	}
}
