package cli

func commands() []command {
	return []command{
		{"advise", "Judge the partition key of a table or a file, and recommend a better one.", &adviseCommand{}},
		{"backup", "Add the cluster as it is now to the backups in a directory or an S3 bucket.", &backupCommand{}},
		{"check", "Verify the checksums of all files, and compare the replicas of each tablet.", &checkCommand{}},
		{"decommission", "Move all data off a running node, which then stops.", &decommissionCommand{}},
		{"demo", "Start a scratch node with sample data and open a shell on it.", &demoCommand{}},
		{"endpoints", "Show the token and the replicas of a partition key.", &endpointsCommand{}},
		{"export", "Write a table or the result of a query as CSV, JSON Lines or Parquet.", &exportCommand{}},
		{"import", "Load CSV, JSON or Parquet files into a table.", &importCommand{}},
		{"migrate", "Copy a keyspace from Cassandra or ScyllaDB.", &migrateCommand{}},
		{"profile", "Describe the values in the columns of tables.", &profileCommand{}},
		{"queries", "List the statements that a node is running, or cancel one.", &queriesCommand{}},
		{"remove-node", "Remove nodes that are down for good, and rebuild their replicas.", &removeNodeCommand{}},
		{"restore", "Fill a new cluster from backups.", &restoreCommand{}},
		{"ring", "Show the tokens of the ring, or the tablets of a keyspace.", &ringCommand{}},
		{"serve", "Run a node.", &serveCommand{}},
		{"shell", "Run CQL or SQL statements.", &shellCommand{}},
		{"status", "Show the nodes: state, datacenter, rack, load and ownership.", &statusCommand{}},
	}
}
