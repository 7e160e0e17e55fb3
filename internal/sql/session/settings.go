package session

import (
	"iter"
	"strings"

	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/pgsetting"
	"github.com/mantodb/manto/internal/sql/pgvalue"
)

func (s *Session) initSettings(given map[string]string) error {
	s.restore(pgsetting.BuiltIn())
	if s.service.config.CQL.Scope("").Schema.Keyspaces[s.identity.Database] != nil {
		if err := s.set("search_path", pgcatalog.QuoteName(s.identity.Database)); err != nil {
			return err
		}
	}
	for name, value := range given {
		if err := s.set(strings.ToLower(name), value); err != nil {
			return err
		}
	}
	s.initial = s.settings
	return nil
}

func (s *Session) set(name, value string) error {
	next, err := s.settings.With(name, value)
	s.restore(next)
	return err
}

// restore replaces all settings.
func (s *Session) restore(next pgsetting.Settings) {
	if !next.PlansAlike(s.settings) {
		s.epoch++
	}
	s.settings, s.unreported = next, true
}

func (s *Session) resetAll() {
	if s.restore(s.initial); s.transaction != nil {
		s.transaction.lasting = s.settings
	}
}

// ChangedSettings yields the settings that a Postgres client follows, if any may have changed since the last call.
func (s *Session) ChangedSettings() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if s.unreported {
			s.unreported = false
			s.settings.Reported(yield)
		}
	}
}

// Codec returns the codec for the session's time zone.
func (s *Session) Codec() pgvalue.Codec { return pgvalue.Codec{Zone: s.settings.Zone} }
