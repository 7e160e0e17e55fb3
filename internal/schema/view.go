package schema

// View says how a table derives from its base table, which is in the same keyspace.
type View struct {
	Base TableID `json:"base"`
	// Where is the view's WHERE clause in CQL.
	Where string `json:"where"`
	// AllColumns marks SELECT *: columns added to the base table are added to the view.
	AllColumns bool `json:"all_columns,omitempty"`
}
