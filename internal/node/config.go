package node

import (
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"time"
)

// Config is every setting of a node. Its tags make each one a flag, a MANTO_* variable and a YAML key.
type Config struct {
	Data      string     `help:"Directory for the node's data." default:"manto-data" placeholder:"DIR"`
	Listen    netip.Addr `help:"Address for all ports. Any but a loopback address turns on --auth." default:"127.0.0.1" placeholder:"IP"`
	Advertise netip.Addr `help:"Address that drivers and peers are told, if not the one listened on." placeholder:"IP"`
	StrictCQL bool       `help:"Refuse on the CQL port all that Cassandra refuses." name:"strict-cql"`

	CQLPort      uint16 `group:"Ports" help:"For Cassandra drivers." default:"9042" name:"cql-port"`
	PostgresPort uint16 `group:"Ports" help:"For Postgres clients." default:"5433"`
	HTTPPort     uint16 `group:"Ports" help:"For the console, the API and metrics." default:"8042" name:"http-port"`
	ClusterPort  uint16 `group:"Ports" help:"For other nodes." default:"7042"`

	Join        []string      `group:"Cluster" help:"Nodes of the cluster to join at the first start." placeholder:"HOST"`
	ClusterName string        `group:"Cluster" help:"Name of the cluster, fixed at its first start (Manto)." placeholder:"NAME"`
	Datacenter  string        `group:"Cluster" help:"The node's datacenter, fixed at its first start (datacenter1)." name:"dc" placeholder:"NAME"`
	Rack        string        `group:"Cluster" help:"The node's rack, fixed at its first start (rack1)." placeholder:"NAME"`
	DeadAfter   time.Duration `group:"Cluster" help:"How long a node may be down before its replicas are rebuilt elsewhere." default:"15m"`
	TabletSize  Size          `group:"Cluster" help:"Size above which a tablet splits." default:"256MiB"`
	MoveRate    Size          `group:"Cluster" help:"Bytes a second at which this node sends tablets to others." default:"128MiB"`

	Auth              bool   `group:"Access" help:"Require a login on every port and a secret between nodes."`
	AdminPassword     string `group:"Access" help:"First password of the role admin; made up if not given." placeholder:"TEXT"`
	ClusterSecret     string `group:"Access" help:"The cluster's secret, for a node that joins." placeholder:"TEXT" xor:"secret"`
	ClusterSecretFile string `group:"Access" help:"File that holds the cluster's secret." placeholder:"FILE" xor:"secret"`
	TLSCert           string `group:"Access" help:"PEM certificate; requires TLS on all client ports." name:"tls-cert" placeholder:"FILE" and:"tls"`
	TLSKey            string `group:"Access" help:"Its PEM key. Both are read again when they change." name:"tls-key" placeholder:"FILE" and:"tls"`

	LDAPURL       *url.URL          `group:"LDAP" help:"Server that checks users who have no role; turns on --auth." name:"ldap-url" placeholder:"URL" and:"ldap"`
	LDAPUserDN    string            `group:"LDAP" help:"A user's DN, with {user} for the name." name:"ldap-user-dn" placeholder:"DN" and:"ldap"`
	LDAPGroupBase string            `group:"LDAP" help:"Where groups are searched for." name:"ldap-group-base" placeholder:"DN" and:"ldap"`
	LDAPRoles     map[string]string `group:"LDAP" help:"The role for each group." name:"ldap-roles" mapsep:"," placeholder:"GROUP=ROLE" and:"ldap"`

	Memory         Size `group:"Limits" help:"Memory for the node and its SQL worker; half of the machine's, or 3/4 of a cgroup's, if not given." placeholder:"SIZE"`
	MaxConnections int  `group:"Limits" help:"Connections on each client port; 4096 if not given, or fewer with less than 1GB of memory." placeholder:"N"`

	ArchiveConfig

	LogLevel  slog.Level    `group:"Logs" help:"debug, info, warn or error." default:"info"`
	LogFormat string        `group:"Logs" help:"text or json." enum:"text,json" default:"text"`
	SlowQuery time.Duration `group:"Logs" help:"Log statements that take longer." default:"1s"`

	// Logger, if set, replaces the one on standard error.
	Logger *slog.Logger `kong:"-"`
}

func (c *Config) requiresLogin() bool {
	return c.Auth || c.LDAPURL != nil || !c.Listen.IsLoopback() || c.Advertise.IsValid() && !c.Advertise.IsLoopback()
}

func (c *Config) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	switch {
	case c.Logger != nil:
		return c.Logger
	case c.LogFormat == "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
