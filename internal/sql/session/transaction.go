package session

import (
	"slices"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgsetting"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// transaction is what lies between BEGIN and COMMIT. It scopes settings and portals, and counts the writes that a
// rollback cannot undo. An error does not abort it: a COMMIT would then have to answer ROLLBACK.
type transaction struct {
	// savepoints opens with the one that BEGIN made.
	savepoints []savepoint
	// lasting is what the settings become at COMMIT: without those of SET LOCAL.
	lasting pgsetting.Settings
	writes  int
}

type savepoint struct {
	name             string
	current, lasting pgsetting.Settings
	writes           int
}

// InTransaction reports whether a transaction block is open.
func (s *Session) InTransaction() bool { return s.transaction != nil }

func (s *Session) readOnly() bool {
	name := "default_transaction_read_only"
	if s.transaction != nil {
		name = "transaction_read_only"
	}
	return s.settings.Get(name) == "on"
}

// noteWrite records an attempt to write, unless its error shows that nothing was changed.
func (s *Session) noteWrite(err error) {
	if s.transaction != nil && (err == nil || mayHaveApplied(err)) {
		s.transaction.writes++
	}
}

func mayHaveApplied(err error) bool {
	return slices.Contains([]cqlerr.Code{cqlerr.Server, cqlerr.WriteTimeout, cqlerr.Truncate}, cqlerr.From(err).Code)
}

func planTransaction(verb string, c *sqltext.Cursor) *plan {
	c.AcceptAny("work", "transaction")
	switch {
	case verb == "begin" || verb == "start":
		modes := planModes("", c, "transaction_read_only", true)
		return action("BEGIN", func(c *call) error {
			if err := c.begin(); err != nil {
				return err
			}
			_, err := modes.run(c)
			return err
		})
	case verb == "commit" || verb == "end":
		return action("COMMIT", func(c *call) error { return c.end(true) })
	case (verb == "rollback" || verb == "abort") && !c.Accept("to"):
		return action("ROLLBACK", func(c *call) error { return c.end(false) })
	}
	c.Accept("savepoint")
	name := c.Identifier()
	switch verb {
	case "savepoint":
		return action("SAVEPOINT", func(c *call) error { return c.session.save(name) })
	case "release":
		return action("RELEASE", func(c *call) error { return c.session.returnTo(name, false) })
	}
	return action("ROLLBACK", func(c *call) error { return c.session.returnTo(name, true) })
}

// planModes reads an isolation level and an access mode, which it keeps in the given setting.
func planModes(command string, c *sqltext.Cursor, readOnlySetting string, local bool) *plan {
	isolated, readOnly := false, ""
	for len(c.Rest) > 0 {
		switch {
		case c.Accept("isolation", "level", "serializable"), c.Accept("isolation", "level", "repeatable", "read"):
			isolated = true
		case c.Accept("read", "only"):
			readOnly = "on"
		case c.Accept("read", "write"):
			readOnly = "off"
		case c.Accept("isolation", "level", "read", "committed"), c.Accept("isolation", "level", "read", "uncommitted"):
		case c.Accept(","), c.Accept("not", "deferrable"), c.Accept("deferrable"):
		default:
			c.Fail("a transaction mode")
		}
	}
	return action(command, func(c *call) error {
		if isolated {
			c.client.Warn("there are no multi-statement transactions: each statement sees the writes committed before it")
		}
		if readOnly == "" {
			return nil
		}
		return c.assign(readOnlySetting, readOnly, local)
	})
}

func (c *call) begin() error {
	s := c.session
	if s.transaction != nil {
		c.client.Warn("there is already a transaction in progress")
		return nil
	}
	readOnly := s.readOnly()
	s.transaction = &transaction{lasting: s.settings, savepoints: []savepoint{{current: s.settings, lasting: s.settings}}}
	if readOnly {
		return s.set("transaction_read_only", "on")
	}
	return nil
}

func (c *call) end(commit bool) (err error) {
	s := c.session
	if s.transaction == nil {
		c.client.Warn("there is no transaction in progress")
		return nil
	}
	if !commit {
		err = s.rollBack(0)
	}
	s.restore(s.transaction.lasting)
	s.transaction = nil
	s.closePortals(false)
	return err
}

func (s *Session) rollBack(index int) error {
	block, saved := s.transaction, s.transaction.savepoints[index]
	s.restore(saved.current)
	block.lasting, block.savepoints = saved.lasting, block.savepoints[:index+1]
	if block.writes > saved.writes {
		return unsupported("ROLLBACK cannot undo writes: there are no multi-statement transactions, and what was written stays written")
	}
	return nil
}

func (s *Session) save(name string) error {
	block := s.transaction
	switch {
	case block == nil:
		return cqlerr.Statef("25P01", "SAVEPOINT can only be used in transaction blocks")
	case len(block.savepoints) > MaxSavepoints:
		return cqlerr.Statef("54000", "too many savepoints: the limit is %d", MaxSavepoints)
	}
	block.savepoints = append(block.savepoints, savepoint{name, s.settings, block.lasting, block.writes})
	return nil
}

// returnTo rolls back to a savepoint, or releases it.
func (s *Session) returnTo(name string, rollBack bool) error {
	if s.transaction == nil {
		return cqlerr.Statef("25P01", "savepoints can only be used in transaction blocks")
	}
	for i, saved := range slices.Backward(s.transaction.savepoints) {
		if saved.name == name && rollBack {
			return s.rollBack(i)
		} else if saved.name == name {
			s.transaction.savepoints = s.transaction.savepoints[:i]
			return nil
		}
	}
	return cqlerr.Statef("3B001", "savepoint %q does not exist", name)
}
