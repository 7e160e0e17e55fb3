package httpapi

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mantodb/manto/internal/budget"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/files/render"
	"github.com/mantodb/manto/internal/sql/session"
	"github.com/mantodb/manto/internal/sql/sqltype"
)

const (
	// heldBytes of an answer are held back, so that an early failure still gets its status.
	heldBytes = 64 << 10
	// sendTimeout ends an answer that the client has stopped reading.
	sendTimeout = time.Minute
	// A script counts as textFactor times its size, for its tokens and plans.
	textFactor = 16
)

// ServeQuery adds POST /query, which runs the SQL in the body and streams the last statement's rows.
func (a *API) ServeQuery(sessions *session.Service) {
	a.Handle("POST /query", Users, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		account := a.memory.Open(r.Context(), func() { hangUp(w) })
		defer account.Close()
		account.Hold(heldBytes)
		defer account.Hold(-heldBytes)
		if err := account.Reserve(textFactor * bodySize(r)); err != nil {
			WriteError(w, err)
			return
		}
		out := &response{ResponseWriter: w, account: account}
		answer, err := newAnswer(out, r)
		if err == nil {
			err = answer.run(r.WithContext(account.Into(r.Context())), sessions)
		}
		switch {
		case err == nil:
		case !out.started:
			WriteError(w, err)
		case answer.csv != nil:
			panic(http.ErrAbortHandler) // CSV has no place for an error, and a broken response cannot pass for a whole one.
		default:
			_ = answer.end(map[string]any{"error": err.Error()}) // a client that has gone needs no answer
		}
	}))
}

// bodySize returns the most that is read of a body.
func bodySize(r *http.Request) int {
	if r.ContentLength < 0 {
		return maxJSONBody
	}
	return int(min(r.ContentLength, maxJSONBody))
}

// hangUp fails the read or write that a request is waiting for.
func hangUp(w http.ResponseWriter) {
	controller, past := http.NewResponseController(w), time.Unix(1, 0)
	_, _ = controller.SetReadDeadline(past), controller.SetWriteDeadline(past) // They fail only where there are no deadlines.
}

// response notes whether the status has been sent.
type response struct {
	http.ResponseWriter
	account *budget.Account
	started bool
}

func (r *response) Write(data []byte) (int, error) {
	r.started = true
	controller := http.NewResponseController(r.ResponseWriter)
	_ = controller.SetWriteDeadline(time.Now().Add(sendTimeout))
	defer controller.SetWriteDeadline(time.Time{}) //nolint:errcheck // It fails only where there are no deadlines.
	r.account.Sending(len(data))
	defer r.account.Sending(0)
	return r.ResponseWriter.Write(data)
}

// answer is the session.Client of a request.
type answer struct {
	out   *bufio.Writer
	style render.Style
	// csv is nil if the answer is JSON.
	csv   *render.CSV
	limit int64

	// columns is nil while a statement other than the last runs.
	columns  []sqltype.Column
	rows     int64
	warnings []string
}

func newAnswer(out *response, r *http.Request) (*answer, error) {
	query, err := parameters(r, "format", "spreadsheet", "strings", "limit", "keyspace")
	if err != nil {
		return nil, err
	}
	a := &answer{out: bufio.NewWriterSize(out, heldBytes)}
	if a.limit, err = strconv.ParseInt(cmp.Or(query.Get("limit"), "0"), 10, 64); err != nil || a.limit < 0 {
		return nil, cqlerr.Invalidf("limit is a number of rows, not %q", query.Get("limit"))
	}
	spreadsheet, format := isOn(query, "spreadsheet"), query.Get("format")
	switch a.style.Strings = isOn(query, "strings"); {
	case format == "csv" || format == "" && (spreadsheet || strings.HasPrefix(r.Header.Get("Accept"), "text/csv")):
		a.csv = &render.CSV{Spreadsheet: spreadsheet}
		out.Header().Set("Content-Type", "text/csv; charset=utf-8")
	case format == "json" || format == "":
		out.Header().Set("Content-Type", "application/json")
	default:
		return nil, cqlerr.Invalidf("format is json or csv, not %q", format)
	}
	return a, nil
}

// parameters returns those of the URL, and refuses any that would be ignored.
func parameters(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, cqlerr.Invalidf("The URL's parameters are malformed: %v", err)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, cqlerr.Invalidf("Unknown parameter %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return query, nil
}

// isOn accepts ?name, ?name=true and ?name=1.
func isOn(query url.Values, name string) bool {
	on, _ := strconv.ParseBool(cmp.Or(query.Get(name), "true"))
	return on && query.Has(name)
}

// readScript takes the body as SQL, unless it is JSON: {"sql": ...}.
func readScript(r *http.Request) ([]session.Text, error) {
	account := budget.From(r.Context())
	account.Receiving(bodySize(r))
	defer account.Receiving(0)
	var body struct{ SQL string }
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/json" {
		if err := ReadJSON(r, &body); err != nil {
			return nil, err
		}
	} else if text, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxJSONBody)); err != nil {
		return nil, cqlerr.Invalidf("The body is SQL of at most %d bytes: %v", maxJSONBody, err)
	} else {
		body.SQL = strings.TrimPrefix(string(text), "\uFEFF")
	}
	script, err := session.Split(body.SQL)
	if err == nil && len(script) == 0 {
		err = cqlerr.Invalidf("The body holds no statement; send one as in: curl URL --data-binary 'SELECT 1'")
	}
	return script, err
}

func (a *answer) run(r *http.Request, sessions *session.Service) error {
	script, err := readScript(r)
	if err != nil {
		return err
	}
	identity := session.Identity{User: cmp.Or(Role(r), "manto"), Role: Role(r), Database: r.URL.Query().Get("keyspace")}
	s, err := sessions.Open(r.Context(), identity, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	var outcome session.Outcome
	for i, text := range script {
		statement, err := s.Prepare("", text, nil)
		if err != nil {
			return err
		}
		portal, err := s.Bind("", statement, nil)
		if err != nil {
			return err
		}
		limit := int64(0)
		if i == len(script)-1 {
			limit = a.limit
			a.begin(portal.Columns)
		}
		if outcome, err = portal.Run(a, limit); err != nil {
			return err
		}
	}
	return a.end(map[string]any{
		"command": outcome.Command, "count": outcome.Rows, "truncated": outcome.Suspended, "warnings": append([]string{}, a.warnings...),
	})
}

// begin, like Row, leaves it to the writer to keep its first error.
func (a *answer) begin(columns []sqltype.Column) {
	if a.columns = columns; a.csv != nil {
		if a.csv.Columns = columns; columns != nil {
			_, _ = a.out.Write(a.csv.AppendHeader(nil))
		}
		return
	}
	described := make([]map[string]string, len(columns))
	for i, column := range columns {
		described[i] = map[string]string{"name": column.Name, "type": sqltype.Name(column.Type)}
	}
	text, _ := json.Marshal(described) // strings always encode
	_, _ = a.out.WriteString(`{"columns":` + string(text) + `,"rows":[`)
}

func (a *answer) Row(values [][]byte) error {
	line := a.out.AvailableBuffer()
	switch {
	case a.columns == nil:
		return nil
	case a.csv != nil:
		line = a.csv.AppendRow(line, values)
	default:
		if a.rows > 0 {
			line = append(line, ',')
		}
		line = append(line, "\n["...)
		for i, value := range values {
			if i > 0 {
				line = append(line, ',')
			}
			line = a.style.AppendJSON(line, a.columns[i].Type, value)
		}
		line = append(line, ']')
	}
	a.rows++
	_, err := a.out.Write(line)
	return err
}

// end closes a JSON answer with further members.
func (a *answer) end(members map[string]any) error {
	if a.csv != nil {
		return a.out.Flush()
	}
	text, err := json.Marshal(members)
	if err == nil {
		_, err = a.out.WriteString("\n]," + string(text[1:]) + "\n")
	}
	return errors.Join(err, a.out.Flush())
}

func (a *answer) Warn(message string) { a.warnings = append(a.warnings, message) }

var errNoCopy = cqlerr.Invalidf("COPY needs the Postgres port; here there are POST /import and format=csv")

func (a *answer) CopyOut(bool, int) (io.WriteCloser, error) { return nil, errNoCopy }

func (a *answer) CopyIn(bool, int) (io.Reader, error) { return nil, errNoCopy }
