package replica

import (
	"context"
	"time"
)

const (
	upkeepInterval = time.Second
	// upkeepTimeout keeps one tablet that cannot commit from holding up the others.
	upkeepTimeout = 5 * time.Second
)

// upkeep proposes the commands that tablets ask for to build indexes and to purge. Each does a bounded piece of work,
// and one runs at a time, so clients' commands get in between.
type upkeep struct {
	manager *Manager
	due     chan struct{}
	cancel  context.CancelFunc
	done    chan struct{}
}

func startUpkeep(m *Manager) *upkeep {
	ctx, cancel := context.WithCancel(context.Background())
	u := &upkeep{m, make(chan struct{}, 1), cancel, make(chan struct{})}
	go u.run(ctx)
	return u
}

func (u *upkeep) wake() {
	select {
	case u.due <- struct{}{}:
	default:
	}
}

func (u *upkeep) stop() {
	u.cancel()
	<-u.done
}

func (u *upkeep) run(ctx context.Context) {
	defer close(u.done)
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			u.manager.measureDisk()
		case <-u.due:
		case <-ctx.Done():
			return
		}
		for _, r := range u.manager.index.Load().byID {
			if u.step(ctx, r) {
				u.wake()
			}
		}
	}
}

// step reports whether it got something done.
func (u *upkeep) step(ctx context.Context, r *Replica) bool {
	if !r.IsLeader() || !r.HasLiveMajority() || ctx.Err() != nil {
		return false
	}
	command := r.tablet.NextMaintenance(u.manager.config.Clock())
	if command == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	_, err := r.Execute(ctx, command)
	if err != nil {
		u.manager.config.Logger.Debug("upkeep failed and will be tried again", "tablet", r.ID(), "error", err)
	}
	return err == nil
}
