package coordinator

import (
	"context"
	"errors"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/replica"
	"github.com/mantodb/manto/internal/row"
	"github.com/mantodb/manto/internal/row/codec"
	"github.com/mantodb/manto/internal/tablet"
	"github.com/mantodb/manto/internal/token"
	"github.com/mantodb/manto/internal/topology"
)

const (
	// fullPageBytes ends a page of a remote read.
	fullPageBytes = 512 << 10
	// pageGrowth multiplies the rows that are asked for when a visitor takes more than it announced.
	pageGrowth  = 4
	maxPageRows = 1 << 20
)

// Read implements row.Reader. A range is read tablet by tablet, each on one replica and at the level.
// The visitor may take as long as ctx allows.
func (c *Coordinator) Read(ctx context.Context, read *row.Read, level consistency.Level, visit func(*row.Row) bool) error {
	tokens := read.Tokens()
	if read.PartitionKey != nil {
		if local := c.readyReplica(place{read.Table.KeyspaceID, tokens.End}, level); local != nil {
			if err := local.Read(read, level, visit); err == nil || !isMisrouted(err) {
				return err
			}
		}
	}
	if read.NoWait && (read.PartitionKey != nil || !c.isReady(read, tokens, level)) {
		return row.ErrWouldWait
	}
	if err := read.CheckPosition(); err != nil {
		return err
	}
	s := &scan{coordinator: c, read: *read, level: level, visit: visit, rest: tokens}
	return s.run(ctx)
}

// isMisrouted reports whether a replica refused a read before it visited any row.
func isMisrouted(err error) bool {
	return errors.Is(err, tablet.ErrWrongRange) || errors.Is(err, row.ErrUnknownTable)
}

// readyReplica returns the local replica if it can serve a level with no wait.
func (c *Coordinator) readyReplica(at place, level consistency.Level) *replica.Replica {
	local := c.config.Replicas.Find(at.keyspace, at.token)
	if local == nil || !local.IsReady(level) || level == consistency.Two || level == consistency.Three {
		return nil
	}
	if !local.IsLeader() {
		if r, err := c.router.find(at); err != nil || !r.servesLocally() {
			return nil
		}
	}
	return local
}

func (c *Coordinator) isReady(read *row.Read, tokens token.Range, level consistency.Level) bool {
	for !tokens.IsEmpty() {
		local := c.readyReplica(place{read.Table.KeyspaceID, tokens.Start + 1}, level)
		if local == nil || !local.Range().Contains(tokens.Start+1) {
			return false
		}
		tokens.Start = local.Range().End
	}
	return true
}

// scan is a read that takes more than one step.
type scan struct {
	coordinator *Coordinator
	// read resumes where the scan stands.
	read  row.Read
	level consistency.Level
	visit func(*row.Row) bool
	// rest holds the tokens that are left, and is empty once the visitor has had enough. Each replica says how far its
	// own range went, so no token is read twice or left out, however the tablets split meanwhile.
	rest  token.Range
	pages *row.PageReader
}

func (s *scan) run(ctx context.Context) error {
	c := s.coordinator
	for !s.rest.IsEmpty() {
		at := place{s.read.Table.KeyspaceID, s.rest.Start + 1}
		err := c.persist(ctx, at, s.level, func(r route, attempt int) error {
			if s.read.NoWait && (attempt > 0 || r.local == nil || !r.local.IsReady(s.level)) {
				return row.ErrWouldWait
			}
			if node := r.nearest(attempt); node != r.self() {
				return s.readPage(ctx, at, node)
			}
			return s.readLocal(ctx, r.local)
		})
		if err != nil {
			return c.explain(err, at, s.level, cqlerr.ReadTimeout, "")
		}
	}
	return nil
}

// clip returns the first part of some tokens, as far as a replica holds them.
func clip(tokens token.Range, local *replica.Replica) (token.Range, error) {
	held := local.Range()
	if !held.Contains(tokens.Start + 1) {
		return token.Range{}, tablet.ErrWrongRange
	}
	return tokens.Intersect(held), nil
}

// prepare waits until a replica, which may be nil, can serve a level, and then clips the tokens.
func prepare(ctx context.Context, local *replica.Replica, tokens token.Range, level consistency.Level) (token.Range, error) {
	if local == nil {
		return token.Range{}, errNoReplica
	}
	if err := local.Prepare(ctx, level); err != nil {
		return token.Range{}, err
	}
	return clip(tokens, local)
}

func (s *scan) readLocal(ctx context.Context, local *replica.Replica) (err error) {
	if s.read.Range, err = prepare(ctx, local, s.rest, s.level); err != nil {
		return err
	}
	visited, more := false, true
	err = local.Read(&s.read, s.level, func(r *row.Row) bool {
		visited, more = true, s.visit(r)
		return more
	})
	switch {
	case err != nil && visited:
		return permanent{err}
	case err != nil:
		return err
	case more:
		s.passTo(s.read.Range.End)
	default:
		s.passTo(s.rest.End)
	}
	return nil
}

func (s *scan) passTo(end token.Token) {
	s.rest.Start, s.read.After, s.read.AfterPartition, s.pages = end, nil, false, nil
}

// readPage fetches one page: where the replica's range ends, whether the page reaches that end, and the rows.
func (s *scan) readPage(ctx context.Context, at place, node topology.NodeID) error {
	s.read.Range = s.rest
	reply, err := s.coordinator.call(ctx, node, request{pageRequest, at, s.level, row.AppendRead(nil, &s.read)})
	if err != nil {
		return err
	}
	if s.pages == nil {
		s.pages = new(row.PageReader)
	}
	d := codec.NewDecoder(reply)
	end, complete := token.Token(d.Uvarint()), d.Bool()
	switch more, err := s.pages.Visit(d.Rest(), s.read.Table, s.visit); {
	case err != nil || d.Err() != nil:
		return errors.Join(err, d.Err())
	case !more:
		s.passTo(s.rest.End)
	case complete:
		s.passTo(end)
	default:
		s.pages.Resume(&s.read)
		s.rest, s.read.Limit = s.read.Tokens(), min(s.read.Limit, maxPageRows)*pageGrowth
	}
	return nil
}

func servePage(local *replica.Replica, r request) ([]byte, error) {
	read, err := row.DecodeRead(r.body, local.Tablet().Table)
	if err != nil {
		return nil, err
	}
	if read.Range, err = clip(read.Tokens(), local); err != nil {
		return nil, err
	}
	// The page has a row more than the limit, because visitors look ahead to see whether there are more.
	page, rows, complete := row.PageBuilder{Columns: read.Columns}, 0, true
	err = local.Read(read, r.level, func(next *row.Row) bool {
		page.Add(next)
		rows++
		complete = len(page.Page()) < fullPageBytes && (read.Limit <= 0 || rows <= read.Limit)
		return complete
	})
	return append(codec.AppendBool(codec.AppendUvarints(nil, uint64(read.Range.End)), complete), page.Page()...), err
}
