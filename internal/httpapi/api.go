// Package httpapi serves a node's HTTP port. Each feature registers its routes from a file of its own.
package httpapi

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"strings"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cqlerr"
)

// maxJSONBody bounds a request that is read whole.
const maxJSONBody = 1 << 20

// API is the handler of the HTTP port.
type API struct {
	mux    http.ServeMux
	auth   *auth.Service
	memory *budget.Pool
}

// New returns an API with the Go profiler's routes. With nil for roles it admits everybody, which suits only loopback.
func New(roles *auth.Service, memory *budget.Pool) *API {
	a := &API{auth: roles, memory: memory}
	a.Handle("GET /debug/pprof/", Superusers, http.HandlerFunc(pprof.Index))
	a.Handle("GET /debug/pprof/profile", Superusers, http.HandlerFunc(pprof.Profile))
	a.Handle("GET /debug/pprof/trace", Superusers, http.HandlerFunc(pprof.Trace))
	return a
}

// Handle adds a route, given as a pattern of http.ServeMux.
func (a *API) Handle(pattern string, audience Audience, handler http.Handler) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if admitted, err := a.admit(r, audience); err != nil {
			WriteError(w, err)
		} else {
			handler.ServeHTTP(w, admitted)
		}
	})
}

// HandleJSON adds a route whose answer, or error, is sent as JSON.
func (a *API) HandleJSON(pattern string, audience Audience, answer func(*http.Request) (any, error)) {
	a.Handle(pattern, audience, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if value, err := answer(r); err != nil {
			WriteError(w, err)
		} else {
			WriteJSON(w, http.StatusOK, value)
		}
	}))
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch {
	case isFromAnotherSite(r):
		WriteError(w, cqlerr.New(cqlerr.Unauthorized, "Requests from another site's page are refused"))
	case a.auth == nil && !namesThisMachine(r.Host):
		// A page can point its own host name at 127.0.0.1, and then passes for the same site.
		WriteError(w, cqlerr.New(cqlerr.Unauthorized, "Without authentication, address the node by its IP or as localhost, not as %q", r.Host))
	default:
		a.mux.ServeHTTP(w, r)
	}
}

// isFromAnotherSite lets through only a link that the user follows to the console's page, which reads and changes nothing.
func isFromAnotherSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin, err := url.Parse(r.Header.Get("Origin"))
		return err != nil || origin.String() != "" && origin.Host != r.Host
	}
	return r.Method != http.MethodGet || r.URL.Path != "/"
}

func namesThisMachine(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || strings.EqualFold(host, "localhost")
}

// ReadJSON decodes a request's body, refusing unknown fields.
func ReadJSON(r *http.Request, into any) error {
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxJSONBody))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return cqlerr.Invalidf("The body is not the JSON expected (at most %d bytes): %v", maxJSONBody, err)
	}
	return nil
}

// WriteJSON sends a whole response.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		WriteError(w, fmt.Errorf("encoding the response: %w", err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has gone needs no answer
}

// WriteError sends {"error": message} with the status that suits the error's code.
func WriteError(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	switch cqlerr.From(err).Code {
	case cqlerr.Server:
		status = http.StatusInternalServerError
	case cqlerr.BadCredentials:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="Manto", charset="UTF-8"`)
	case cqlerr.Unauthorized:
		status = http.StatusForbidden
	case cqlerr.Unavailable, cqlerr.Overloaded:
		status = http.StatusServiceUnavailable
	case cqlerr.ReadTimeout, cqlerr.WriteTimeout:
		status = http.StatusGatewayTimeout
	}
	WriteJSON(w, status, map[string]string{"error": err.Error()})
}
