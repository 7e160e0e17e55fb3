// Package source reads and writes the tables of a Cassandra or ScyllaDB cluster, through Apache's Go driver.
//
// Values pass through in the native protocol's encoding, and are never decoded. Everything here is safe to share.
package source

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cqlerr"
)

// Options names a table and says how to reach its cluster. The JSON form is stored.
type Options struct {
	// Hosts are contact points, each with an optional port.
	Hosts    []string `json:"hosts"`
	Keyspace string   `json:"keyspace"`
	Table    string   `json:"table"`
	User     string   `json:"user,omitempty"`
	Password string   `json:"password,omitempty"`
	// TLS trusts the certificates in CA, which is PEM, or else the system's.
	TLS bool   `json:"tls,omitempty"`
	CA  string `json:"ca,omitempty"`
	// Consistency is the name of a level; LOCAL_QUORUM if empty.
	Consistency string `json:"consistency,omitempty"`
	// NoPushdown keeps all filters on our side.
	NoPushdown bool `json:"no_pushdown,omitempty"`
}

// optionSetters reads the OPTIONS of a view. Spark's cluster is only a label for settings that are kept elsewhere.
var optionSetters = map[string]func(o *Options, value string) (ok bool){
	"hosts":    func(o *Options, value string) bool { o.Hosts = SplitHosts(value); return len(o.Hosts) > 0 },
	"keyspace": func(o *Options, value string) bool { o.Keyspace = value; return true },
	"table":    func(o *Options, value string) bool { o.Table = value; return true },
	"user":     func(o *Options, value string) bool { o.User = value; return true },
	"password": func(o *Options, value string) bool { o.Password = value; return true },
	"ca":       func(o *Options, value string) bool { o.CA = value; return true },
	"cluster":  func(*Options, string) bool { return true },
	"consistency": func(o *Options, value string) bool {
		level, ok := consistency.Parse(value)
		o.Consistency = level.String()
		return ok
	},
	"tls": func(o *Options, value string) bool {
		on, err := strconv.ParseBool(value)
		o.TLS = on
		return err == nil
	},
	"pushdown": func(o *Options, value string) bool {
		on, err := strconv.ParseBool(value)
		o.NoPushdown = !on
		return err == nil
	},
}

// sparkNames maps the names that Spark's connector gives the options.
var sparkNames = map[string]string{
	"spark.cassandra.connection.host":         "hosts",
	"spark.cassandra.auth.username":           "user",
	"spark.cassandra.auth.password":           "password",
	"spark.cassandra.connection.ssl.enabled":  "tls",
	"spark.cassandra.input.consistency.level": "consistency",
}

// SplitHosts reads a list of contact points.
func SplitHosts(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// ParseOptions reads options by their names in lower case.
func ParseOptions(given map[string]string) (Options, error) {
	var options Options
	for name, value := range given {
		if own, ok := sparkNames[name]; ok {
			name = own
		}
		if set := optionSetters[name]; set == nil {
			return options, cqlerr.Configf("unknown option %q; the options are %s",
				name, strings.Join(slices.Sorted(maps.Keys(optionSetters)), ", "))
		} else if !set(&options, value) {
			return options, cqlerr.Configf("invalid value for option %s: %q", name, value)
		}
	}
	if options.Keyspace == "" || options.Table == "" {
		return options, cqlerr.Configf("the options keyspace and table are required")
	}
	return options, nil
}
