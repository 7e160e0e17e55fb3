package budget

import "github.com/mantodb/manto/internal/cqlerr"

const (
	// stepBytes is how a grant grows. The first step is free, and the second is never refused.
	stepBytes = 16 << 10
	// resultCopies is how often a result is in memory on its way out: as cells, as a frame, and compressed or in segments.
	resultCopies = 3
)

// Grant is the memory of one result while it is built. It belongs to one goroutine. The zero Grant, and nil, cover any size.
type Grant struct {
	pool  *Pool
	steps int64
}

// Grant returns an empty grant, which must be released.
func (a *Account) Grant() Grant {
	if a == nil {
		return Grant{}
	}
	return Grant{pool: a.pool}
}

// Cover is told a result's size each time that it has grown. If there is no room for more, a result that has pages should end this one.
func (g *Grant) Cover(size int) (roomForMore bool, err error) {
	if g == nil || int64(size/stepBytes) <= g.steps || g.pool == nil {
		return true, nil
	}
	return g.grow(int64(size / stepBytes))
}

// CoverRows is Cover for a result of so many rows. It never finds one row too large: that could be written but not read.
func (g *Grant) CoverRows(size, rows int) (roomForMore bool, err error) {
	if roomForMore, err = g.Cover(size); err != nil && rows == 1 && cqlerr.Is(err, cqlerr.Invalid) {
		return false, nil
	}
	return roomForMore, err
}

func (g *Grant) grow(steps int64) (roomForMore bool, err error) {
	const weight = stepBytes * resultCopies
	switch p := g.pool; {
	case steps == 1:
		p.used.Add(weight)
	case steps*weight > p.limit:
		return false, cqlerr.Invalidf("The result is larger than the %d MB that this node's --memory leaves for one. "+
			"Turn on paging, or add a LIMIT", p.limit/resultCopies/1e6)
	case !p.Take((steps - g.steps) * weight):
		p.NoteShortage()
		return false, cqlerr.New(cqlerr.Overloaded, "The node has no memory for this result now; try again, or ask for less at a time")
	}
	// A page leaves twice its size free, so that pages alone never make the pool tight.
	g.steps = steps
	return g.pool.used.Load()+2*steps*weight < g.pool.limit/2, nil
}

// Release gives the memory back. The grant can then cover another result.
func (g *Grant) Release() {
	if g.steps > 0 {
		g.pool.Give(g.steps * stepBytes * resultCopies)
		g.steps = 0
	}
}
