package auth

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/schema"
)

const (
	// lowPrioritySlots is how many requests of all low-priority roles run at once on a node.
	lowPrioritySlots = 8
	// A limited role's request waits for its turn unless maxWaiting others already do, or it would wait past maxDelay.
	maxWaiting = 256
	maxDelay   = 2 * time.Second
)

// Share limits what a role takes of each node. The zero value is no limit.
type Share struct {
	RequestsPerSecond int  `json:"requests_per_second,omitempty"`
	LowPriority       bool `json:"low_priority,omitempty"`
}

// ParseShare reads the OPTIONS of a role.
func ParseShare(options map[string]string) (share Share, err error) {
	for name, value := range options {
		switch strings.ToLower(name) {
		case "rate":
			if share.RequestsPerSecond, err = strconv.Atoi(value); err != nil || share.RequestsPerSecond < 0 {
				return share, cqlerr.Invalidf("Invalid rate %q: give a whole number of requests a second, or 0 for no limit", value)
			}
		case "priority":
			if share.LowPriority = strings.EqualFold(value, "low"); !share.LowPriority && !strings.EqualFold(value, "normal") {
				return share, cqlerr.Invalidf("Invalid priority %q: it is 'normal' or 'low'", value)
			}
		default:
			return share, cqlerr.Invalidf("Unknown role option %q: the options are 'rate' and 'priority'", name)
		}
	}
	return share, nil
}

// Options is the inverse of ParseShare.
func (s Share) Options() map[string]string {
	options := map[string]string{}
	if s.RequestsPerSecond > 0 {
		options["rate"] = strconv.Itoa(s.RequestsPerSecond)
	}
	if s.LowPriority {
		options["priority"] = "low"
	}
	return options
}

func (s Share) narrowedBy(other Share) Share {
	if s.RequestsPerSecond == 0 || other.RequestsPerSecond > 0 && other.RequestsPerSecond < s.RequestsPerSecond {
		s.RequestsPerSecond = other.RequestsPerSecond
	}
	s.LowPriority = s.LowPriority || other.LowPriority
	return s
}

// shares is the state of the limits on one node.
type shares struct {
	byRole      *sync.Map // role name to *turnstile
	lowPriority chan struct{}
}

type turnstile struct {
	limiter *rate.Limiter
	waiting atomic.Int32
}

func newShares() shares { return shares{new(sync.Map), make(chan struct{}, lowPrioritySlots)} }

// Admit checks a request's permissions and waits for its role's turn. The caller calls release when the request ends.
// With noWait, a role that has limits gets row.ErrWouldWait.
func (s *Service) Admit(ctx context.Context, role string, needs []schema.Access, noWait bool) (release func(), err error) {
	share := s.Rights(role).share
	if share != (Share{}) && noWait {
		return nil, row.ErrWouldWait
	}
	if err := s.Check(role, needs...); err != nil || share == (Share{}) {
		return func() {}, err
	}
	return s.shares.take(ctx, role, share)
}

func (s shares) take(ctx context.Context, role string, share Share) (release func(), err error) {
	limit, burst := rate.Inf, 1+share.RequestsPerSecond/10
	if share.RequestsPerSecond > 0 {
		limit = rate.Limit(share.RequestsPerSecond)
	}
	entry, _ := s.byRole.LoadOrStore(role, &turnstile{limiter: rate.NewLimiter(limit, burst)})
	gate := entry.(*turnstile)
	if gate.limiter.Limit() != limit {
		gate.limiter.SetLimit(limit)
		gate.limiter.SetBurst(burst)
	}

	ctx, cancel := context.WithTimeout(ctx, maxDelay)
	defer cancel()
	defer gate.waiting.Add(-1)
	if gate.waiting.Add(1) <= maxWaiting && gate.limiter.Wait(ctx) == nil {
		if !share.LowPriority {
			return func() {}, nil
		}
		select {
		case s.lowPriority <- struct{}{}:
			return func() { <-s.lowPriority }, nil
		case <-ctx.Done():
		}
	}
	return nil, cqlerr.New(cqlerr.Overloaded, "Request breached the limits of role %s (%v); slow down and try again", role, share.Options())
}
