package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/hamba/avro/v2"
)

const (
	registryTimeout = 10 * time.Second
	maxSchemaBytes  = 4 << 20
	maxSchemas      = 1000
	// schemaNotFound is the registry's own code. A bare 404 may only mean a wrong URL, and condemns no message.
	schemaNotFound = 40403
)

// ErrRegistry says that the registry could not be asked. The message may be sound, so it must be tried again.
var ErrRegistry = errors.New("cannot reach the schema registry")

// Registry fetches Avro schemas from a Confluent schema registry and keeps them. It may be shared between goroutines.
type Registry struct {
	url *url.URL

	mu      sync.Mutex // guards schemas
	schemas map[uint32]avro.Schema
}

// NewRegistry returns a registry at a URL, which may hold a user name and password.
func NewRegistry(at *url.URL) *Registry { return &Registry{url: at, schemas: map[uint32]avro.Schema{}} }

func (r *Registry) schema(id uint32) (avro.Schema, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.schemas[id]; known != nil {
		return known, nil
	}
	var answer registered
	if err := r.get(&answer, "schemas", "ids", strconv.FormatUint(uint64(id), 10)); err != nil {
		return nil, err
	}
	parsed, err := r.parse(answer, &avro.SchemaCache{}, 0)
	if err != nil {
		return nil, fmt.Errorf("schema %d: %w", id, err)
	}
	if len(r.schemas) >= maxSchemas {
		clear(r.schemas)
	}
	r.schemas[id] = parsed
	return parsed, nil
}

type registered struct {
	Schema     string
	References []struct {
		Subject string
		Version int
	}
	ErrorCode int `json:"error_code"`
}

const maxReferenceDepth = 16

func (r *Registry) parse(entry registered, named *avro.SchemaCache, depth int) (avro.Schema, error) {
	if depth > maxReferenceDepth {
		return nil, errors.New("its references are nested too deeply")
	}
	for _, reference := range entry.References {
		var referred registered
		if err := r.get(&referred, "subjects", url.PathEscape(reference.Subject), "versions", strconv.Itoa(reference.Version)); err != nil {
			return nil, err
		}
		if _, err := r.parse(referred, named, depth+1); err != nil {
			return nil, err
		}
	}
	return avro.ParseWithCache(entry.Schema, "", named)
}

func (r *Registry) get(answer *registered, path ...string) error {
	response, err := (&http.Client{Timeout: registryTimeout}).Get(r.url.JoinPath(path...).String())
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRegistry, err) // net/http leaves the password out of its errors
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxSchemaBytes)).Decode(answer)
	switch {
	case answer.ErrorCode == schemaNotFound:
		return fmt.Errorf("the registry has no schema %s", path[len(path)-1])
	case err != nil || response.StatusCode != http.StatusOK:
		return fmt.Errorf("%w: %s answered %s", ErrRegistry, r.url.Redacted(), response.Status)
	}
	return nil
}
