package cli

func commands() []command {
	return []command{
		{"demo", "Start a scratch node with sample data and open a shell on it.", &demoCommand{}},
		{"migrate", "Copy a keyspace from Cassandra or ScyllaDB.", &migrateCommand{}},
		{"serve", "Run a node.", &serveCommand{}},
		{"shell", "Run CQL or SQL statements.", &shellCommand{}},
	}
}
