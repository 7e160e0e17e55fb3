package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mantodb/manto/internal/cqlerr"
)

// ServeHealth adds the routes for probes and for Prometheus.
func (a *API) ServeHealth(metrics prometheus.Gatherer, isReady func() bool) {
	a.Handle("GET /metrics", Users, promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	a.HandleJSON("GET /healthz", Anyone, func(*http.Request) (any, error) { return "ok", nil })
	a.HandleJSON("GET /readyz", Anyone, func(*http.Request) (any, error) {
		if !isReady() {
			return nil, cqlerr.New(cqlerr.Unavailable, "The node is starting or stopping")
		}
		return "ok", nil
	})
}
