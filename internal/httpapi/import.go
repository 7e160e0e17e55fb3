package httpapi

import (
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"time"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/files/upload"
)

// receiveTimeout ends an upload that has stalled, since it holds one of few slots.
const receiveTimeout = time.Minute

// ServeImport adds POST /import, which loads the file in the body into a table.
func (a *API) ServeImport(uploads *upload.Service) {
	a.Handle("POST /import", Users, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		report, err := importBody(w, r, uploads)
		switch {
		case err != nil:
			WriteError(w, err)
		case report.Code != 0 || report.Error != "" && report.Rejected == 0:
			WriteError(w, cqlerr.New(report.Code, "%s", report.Error))
		case report.Rejected > 0:
			WriteJSON(w, http.StatusUnprocessableEntity, report)
		default:
			WriteJSON(w, http.StatusOK, report)
		}
	}))
}

func importBody(w http.ResponseWriter, r *http.Request, uploads *upload.Service) (*upload.Report, error) {
	query, err := parameters(r, "table", "create", "key", "format", "encoding", "delimiter", "columns", "map", "null",
		"trim", "decimal", "dates", "epoch", "timezone")
	if err != nil {
		return nil, err
	} else if err := checkImport(query, r.ContentLength); err != nil {
		return nil, err
	}
	if !isOn(query, "trim") {
		query.Del("trim")
	}
	controller := http.NewResponseController(w)
	r.Body = &pacedBody{r.Body, controller}
	file, err := fileOf(r)
	if err != nil {
		return nil, cqlerr.Invalidf("The form has no file: %v", err)
	}
	return uploads.Import(r.Context(), Role(r), query, sentByClient{file})
}

// sentByClient blames the request, and not the node, for a body that is cut short or malformed.
type sentByClient struct{ io.Reader }

func (s sentByClient) Read(buffer []byte) (int, error) {
	size, err := s.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cqlerr.Invalidf("The upload cannot be read, and nothing was loaded: %v", err)
	}
	return size, err
}

func checkImport(query url.Values, size int64) error {
	switch {
	case query.Get("table") == "":
		return cqlerr.Invalidf("Name the table, as in /import?table=KEYSPACE.TABLE")
	case isOn(query, "create") != (query.Get("key") != ""):
		return cqlerr.Invalidf("create and key go together, as in /import?table=KEYSPACE.TABLE&create&key=id")
	case size > upload.MaxBytes:
		return upload.ErrTooLarge
	}
	return nil
}

// fileOf returns the body, or the file of a form such as curl -F sends.
func fileOf(r *http.Request) (io.Reader, error) {
	form, err := r.MultipartReader()
	if err != nil {
		return r.Body, nil //nolint:nilerr // It is not a form.
	}
	file, err := nextFile(form)
	return io.MultiReader(file, formEnd{form}), err
}

func nextFile(form *multipart.Reader) (*multipart.Part, error) {
	for {
		if part, err := form.NextPart(); err != nil || part.FileName() != "" {
			return part, err
		}
	}
}

// formEnd is what follows a form's file. Reading it fails if there is another, which would otherwise be lost.
type formEnd struct{ form *multipart.Reader }

func (e formEnd) Read([]byte) (int, error) {
	if _, err := nextFile(e.form); err != nil {
		return 0, err
	}
	return 0, cqlerr.Invalidf("the form has more than one file; send them one by one, or in a zip archive")
}

// pacedBody gives each read its own deadline.
type pacedBody struct {
	io.ReadCloser
	controller *http.ResponseController
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	_ = b.controller.SetReadDeadline(time.Now().Add(receiveTimeout))
	defer b.controller.SetReadDeadline(time.Time{}) //nolint:errcheck // It fails only where there are no deadlines.
	return b.ReadCloser.Read(buffer)
}
