package node

import (
	"net/http"

	"github.com/mantodb/manto/internal/cql/engine"
	"github.com/mantodb/manto/internal/cql/system"
)

// Handler returns what serves the HTTP port.
func (n *Node) Handler() http.Handler { return n.api }

// Engine and SystemTables let a test plant faults.
func (n *Node) Engine() *engine.Engine { return n.engine }

func (n *Node) SystemTables() *system.Tables { return n.system }
