package node

import "context"

func (n *Node) serveFiles(context.Context) error {
	n.api.ServeQuery(n.sessions)
	return nil
}
