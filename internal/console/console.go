// Package console holds the web console, which uses only the public HTTP API.
//
// Its source is in web. `npm ci && npm run build` there bundles it, with its libraries and their licences, into static,
// which is committed so that `go build` needs no Node.
package console

import (
	"embed"
	"net/http"
	"path"
)

//go:embed static
var static embed.FS

// policy lets the page load nothing from elsewhere and run no inline script. The editor sets styles inline.
const policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"

// Handler serves the page at / and its files under /console/.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		name := path.Base(r.URL.Path)
		if name == "/" {
			name = "index.html"
		}
		http.ServeFileFS(w, r, static, "static/"+name)
	})
}
