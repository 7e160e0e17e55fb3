// Package child is the process in which a node reads an upload.
package child

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/files/dataset"
	"github.com/mantodb/manto/internal/files/load"
	"github.com/mantodb/manto/internal/files/upload"
)

// maxListed bounds each list in a report.
const maxListed = 100

// RunIfChild returns at once, unless this process was started to read an upload: then it never returns.
// Every program that runs a node calls it first.
func RunIfChild() {
	if os.Getenv(upload.ChildVariable) == "" {
		return
	}
	var job upload.Job
	err := json.NewDecoder(os.Stdin).Decode(&job)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(run(context.Background(), &job))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, job *upload.Job) *upload.Report {
	report := new(upload.Report)
	summary, err := importFile(ctx, job, report)
	report.Rows, report.Repeated, report.Rejected = summary.Rows, summary.Repeated, summary.Rejected
	if err != nil {
		report.Error, report.Code = err.Error(), cqlerr.Invalid
		if refusal, ok := errors.AsType[*cqlerr.Error](err); ok {
			report.Code = refusal.Code
		}
	} else if summary.Rejected > 0 {
		report.Error = fmt.Sprintf("%d of the rows did not fit; the others are loaded", summary.Rejected)
	}
	return report
}

func importFile(ctx context.Context, job *upload.Job, report *upload.Report) (load.Summary, error) {
	conn, err := client.Dial(ctx, job.Address, client.Options{User: job.Role, Password: job.Password})
	if err != nil {
		return load.Summary{}, err
	}
	defer conn.Close()
	note := func(text string) { report.Notes = appendListed(report.Notes, text) }
	data, err := dataset.Open([]string{upload.FileName}, nil, optionsOf(job), note)
	if err != nil {
		return load.Summary{}, err
	}
	defer data.Close()
	data.MaxBytes = upload.MaxUnpackedBytes
	return load.Run(ctx, load.Config{
		Conn: conn, Data: data, Table: job.Parameters.Get("table"), CreateKey: job.Parameters.Get("key"), Note: note, Step: func(string) {},
		Created: func(statement string) { report.Created = append(report.Created, statement) },
		Reject: func(row *dataset.Row) error {
			fault, err := json.Marshal(row.Fault)
			report.Rejects = appendListed(report.Rejects, fault)
			return err
		},
	})
}

func appendListed[T any](list []T, item T) []T {
	if len(list) == maxListed {
		return list
	}
	return append(list, item)
}

func optionsOf(job *upload.Job) dataset.Options {
	given := job.Parameters
	return dataset.Options{
		Format: given.Get("format"), Encoding: given.Get("encoding"), Delimiter: given.Get("delimiter"),
		Columns: strings.FieldsFunc(given.Get("columns"), func(r rune) bool { return r == ',' }), Map: given["map"], Null: given["null"],
		Decimal: given.Get("decimal"), Dates: given.Get("dates"), Epoch: given.Get("epoch"), Timezone: given.Get("timezone"),
		Trim: given.Has("trim"),
	}
}
