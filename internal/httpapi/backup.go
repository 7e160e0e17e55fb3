package httpapi

import (
	"net/http"
	"time"

	"github.com/mantodb/manto/internal/backup"
	"github.com/mantodb/manto/internal/cluster"
	"github.com/mantodb/manto/internal/cqlerr"
)

// BackupRequest asks for a backup.
type BackupRequest struct {
	To string `json:"to"`
	// KeepSeconds, unless it is 0, prunes what only older moments need.
	KeepSeconds float64 `json:"keep_seconds,omitempty"`
}

// RestoreRequest asks for a restore.
type RestoreRequest struct {
	From string    `json:"from"`
	At   time.Time `json:"at,omitzero"`
}

// HandleBackups adds the routes that back up, restore and check. Each answers when its work is done.
func (a *API) HandleBackups(backups *backup.Service, c *cluster.Cluster) {
	a.HandleJSON("POST /api/backup", Superusers, func(r *http.Request) (any, error) {
		var request BackupRequest
		if err := ReadJSON(r, &request); err != nil {
			return nil, err
		}
		keep := time.Duration(request.KeepSeconds * float64(time.Second))
		if keep < 0 {
			return nil, cqlerr.Invalidf("Cannot keep backups for %v seconds", request.KeepSeconds)
		}
		return backups.Backup(r.Context(), request.To, keep)
	})
	a.HandleJSON("POST /api/restore", Superusers, func(r *http.Request) (any, error) {
		var request RestoreRequest
		if err := ReadJSON(r, &request); err != nil {
			return nil, err
		}
		return backups.Restore(r.Context(), request.From, request.At)
	})
	a.HandleJSON("POST /api/check", Superusers, func(r *http.Request) (any, error) { return c.Check(r.Context()) })
}
