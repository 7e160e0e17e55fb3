package node

import "net/http"

// Handler returns what serves the HTTP port.
func (n *Node) Handler() http.Handler { return n.api }
