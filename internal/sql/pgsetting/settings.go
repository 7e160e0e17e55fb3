// Package pgsetting knows the names that SET and SHOW take, and their values. Callers give names in lower case.
package pgsetting

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/sql/pgcatalog"
	"github.com/mantodb/manto/internal/sql/pgvalue"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

// Limits of the settings that a client makes up, whose names have a dot.
const (
	maxSettings     = 1_000
	maxSettingBytes = 4_096
)

// Settings is a value: copies share only what never changes.
type Settings struct {
	Zone        *time.Location
	SearchPath  []string
	Timeout     time.Duration
	Consistency consistency.Level

	// values holds what differs from the built-in values.
	values map[string]string
}

// BuiltIn returns the settings of a session that has changed none.
func BuiltIn() Settings {
	return Settings{Zone: time.UTC, Consistency: consistency.Quorum, SearchPath: []string{pgcatalog.DefaultSchema, pgcatalog.AnyKeyspace}}
}

// setting describes one name that SET and SHOW know.
type setting struct {
	name, builtIn string
	// reported settings are sent to the client whenever they change.
	reported bool
	// apply checks a value and returns its normal form. It is nil for a setting that cannot change.
	apply func(into *Settings, value string) (normal string, ok bool)
}

var knownSettings = func() map[string]setting {
	byName := map[string]setting{}
	for _, known := range []setting{
		{"application_name", "", true, anyValue},
		{"client_encoding", "UTF8", true, oneOf("UTF8", "UTF-8", "UNICODE", "SQL_ASCII")},
		{"consistency", "QUORUM", false, applyConsistency},
		{"DateStyle", "ISO, MDY", true, oneOf("ISO, MDY", "ISO", "ISO,MDY", "ISO, DMY", "ISO, YMD")},
		{"default_transaction_read_only", "off", true, applyBool},
		{"IntervalStyle", "postgres", true, oneOf("postgres")},
		{"search_path", pgcatalog.DefaultSchema + ", " + pgcatalog.AnyKeyspace, false, applySearchPath},
		{"standard_conforming_strings", "on", true, oneOf("on", "true")},
		{"statement_timeout", "0", false, applyTimeout},
		{"TimeZone", "UTC", true, applyZone},
		{"transaction_read_only", "off", false, applyBool},
		{"bytea_output", "hex", false, oneOf("hex")},

		// Tools set these as a matter of course. They have no meaning here.
		{"client_min_messages", "notice", false, anyValue},
		{"extra_float_digits", "1", false, anyValue},
		{"geqo", "on", false, anyValue},
		{"idle_in_transaction_session_timeout", "0", false, anyValue},
		{"jit", "off", false, anyValue},
		{"lock_timeout", "0", false, anyValue},
		{"row_security", "on", false, anyValue},

		{"default_tablespace", "", false, nil},
		{"default_table_access_method", "heap", false, nil},
		{"default_transaction_isolation", readCommitted, false, oneOf(readCommitted)},
		{"in_hot_standby", "off", true, nil},
		{"integer_datetimes", "on", true, nil},
		{"lc_collate", "C", false, nil},
		{"lc_ctype", "C", false, nil},
		{"max_identifier_length", "255", false, nil},
		{"max_index_keys", "32", false, nil},
		{"server_encoding", "UTF8", true, nil},
		{"server_version", pgcatalog.ServerVersion, true, nil},
		{"server_version_num", pgcatalog.ServerVersionNumber, false, nil},
		{"transaction_isolation", readCommitted, false, oneOf(readCommitted)},
	} {
		byName[strings.ToLower(known.name)] = known
	}
	return byName
}()

const readCommitted = "read committed"

func anyValue(_ *Settings, value string) (string, bool) { return value, true }

// oneOf accepts several ways to ask for the one behaviour that there is.
func oneOf(spellings ...string) func(*Settings, string) (string, bool) {
	return func(_ *Settings, value string) (string, bool) {
		return spellings[0], slices.ContainsFunc(spellings, func(known string) bool {
			return strings.EqualFold(known, strings.Trim(value, "'"))
		})
	}
}

func applyBool(_ *Settings, value string) (string, bool) {
	on, ok := pgvalue.ParseBool(value)
	if on {
		return "on", ok
	}
	return "off", ok
}

func applyConsistency(into *Settings, value string) (_ string, ok bool) {
	into.Consistency, ok = consistency.Parse(value)
	return into.Consistency.String(), ok && into.Consistency != consistency.Any && !into.Consistency.IsSerial()
}

func applySearchPath(into *Settings, value string) (string, bool) {
	tokens, err := sqltext.Read(value)
	into.SearchPath = nil
	for _, entry := range tokens.Split(",") {
		if len(entry) != 1 || !entry[0].IsName() && !entry[0].Is(pgcatalog.AnyKeyspace) {
			return "", false
		}
		into.SearchPath = append(into.SearchPath, entry[0].Value())
	}
	return value, err == nil
}

var timeoutForm = regexp.MustCompile(`^(\d{1,10}(?:\.\d+)?) ?(us|ms|s|min|h|d|)$`)

func applyTimeout(into *Settings, value string) (string, bool) {
	match := timeoutForm.FindStringSubmatch(value)
	if match == nil {
		return "", false
	}
	unit := cmp.Or(match[2], "ms")
	count, _ := strconv.ParseFloat(match[1], 64)
	millis := count * map[string]float64{"us": 1e-3, "ms": 1, "s": 1e3, "min": 60e3, "h": 3600e3, "d": 86400e3}[unit]
	if into.Timeout = time.Duration(millis * 1e6); count == 0 {
		return "0", true
	}
	return match[1] + unit, millis < 1<<31
}

// wholeHours matches an offset as POSIX writes it, west of Greenwich after a name, or as SQL does, east and bare.
var wholeHours = regexp.MustCompile(`^(?i:(GMT|UTC))?([+-]?)0?(\d\d?)(?::00)?$`)

func applyZone(into *Settings, value string) (_ string, ok bool) {
	if match := wholeHours.FindStringSubmatch(value); match != nil {
		value = "Etc/GMT-" + match[3]
		if (match[1] != "") != (match[2] == "-") {
			value = "Etc/GMT+" + match[3]
		}
	} else if !strings.Contains(value, "/") && len(value) <= 3 {
		value = strings.ToUpper(value)
	}
	zone, err := time.LoadLocation(value)
	into.Zone = zone
	return value, err == nil && value != "" && zone != time.Local
}

func lookupSetting(name string) (setting, error) {
	if known, ok := knownSettings[name]; ok {
		return known, nil
	}
	if strings.Contains(name, ".") {
		return setting{name: name, apply: anyValue}, nil
	}
	return setting{}, cqlerr.Statef("42704", "unrecognized configuration parameter %q%s",
		name, cqlerr.Suggest(name, maps.Keys(knownSettings)))
}

// Spelling returns a name as SHOW prints it.
func Spelling(name string) (string, error) {
	known, err := lookupSetting(name)
	return known.name, err
}

// With returns the settings with one changed. After an error they are as they were.
func (s Settings) With(name, value string) (Settings, error) {
	known, err := lookupSetting(name)
	switch {
	case err != nil:
		return s, err
	case known.apply == nil:
		return s, cqlerr.Statef("55P02", "parameter %q cannot be changed", name)
	case len(name)+len(value) > maxSettingBytes || len(s.values) >= maxSettings:
		return s, cqlerr.Statef("54000", "a session has at most %d settings of %d bytes each", maxSettings, maxSettingBytes)
	}
	next := s
	normal, ok := known.apply(&next, value)
	if !ok {
		return s, cqlerr.Statef("22023", "invalid value for parameter %q: %q", known.name, value)
	}
	next.values = map[string]string{}
	maps.Copy(next.values, s.values)
	next.values[name] = normal
	return next, nil
}

// Get returns a setting's value.
func (s Settings) Get(name string) string {
	if value, ok := s.values[name]; ok {
		return value
	}
	return knownSettings[name].builtIn
}

// All lists the settings by name.
func (s Settings) All() (all []pgcatalog.Setting) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(knownSettings)), maps.Keys(s.values))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		all = append(all, pgcatalog.Setting{Name: cmp.Or(knownSettings[name].name, name), Value: s.Get(name)})
	}
	return all
}

// Reported yields the settings that a Postgres client follows.
func (s Settings) Reported(yield func(name, value string) bool) {
	for name, known := range knownSettings {
		if known.reported && !yield(known.name, s.Get(name)) {
			return
		}
	}
}

// PlansAlike reports whether a statement that was planned under other settings holds under these.
func (s Settings) PlansAlike(other Settings) bool {
	return s.Zone == other.Zone && s.Consistency == other.Consistency && slices.Equal(s.SearchPath, other.SearchPath)
}
