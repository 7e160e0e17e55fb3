package node

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/mantodb/manto/internal/httpapi"
)

const (
	httpHeaderTimeout = 30 * time.Second
	httpIdleTimeout   = 2 * time.Minute
	httpCloseTimeout  = 5 * time.Second
	maxHTTPHeader     = 64 << 10
)

// openAPI comes early, so that each later part can add its routes.
func (n *Node) openAPI(context.Context) error {
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.api = httpapi.New(n.auth, n.clients)
	n.api.ServeHealth(n.metrics, n.ready.Load)
	n.api.ServeActivity(n.activity)
	n.api.HandleCluster(n.cluster)
	return nil
}

func (n *Node) serveHTTP(context.Context) error {
	listener := n.listeners.http
	if n.clientTLS != nil {
		listener = tls.NewListener(listener, n.clientTLS)
	}
	server := &http.Server{
		Handler: n.api, ReadHeaderTimeout: httpHeaderTimeout, IdleTimeout: httpIdleTimeout, MaxHeaderBytes: maxHTTPHeader,
		ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(listener) }() // it retries all errors but the listener's closing
	n.onClose(func() {
		ctx, cancel := context.WithTimeout(context.Background(), httpCloseTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
	return nil
}
