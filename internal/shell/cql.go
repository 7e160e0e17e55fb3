package shell

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/consistency"
	"github.com/mantodb/manto/internal/cql/client"
	"github.com/mantodb/manto/internal/cql/parser"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cql/wire"
	"github.com/mantodb/manto/internal/remote"
)

type cqlSession struct {
	*client.Conn
	notes    io.Writer
	keyspace string
	level    consistency.Level
}

func openCQL(ctx context.Context, node *remote.Node, notes io.Writer) (language, error) {
	conn, err := node.CQL(ctx)
	return &cqlSession{Conn: conn, notes: notes, level: consistency.Quorum}, err
}

func (s *cqlSession) split(text string) (statements []string, rest string) {
	pieces, last := parser.Split(text)
	for _, piece := range pieces {
		statements = append(statements, piece.Text)
	}
	return statements, last.Text
}

func (s *cqlSession) prompt() string { return strings.TrimSuffix("cql:"+s.keyspace, ":") }

func (s *cqlSession) run(ctx context.Context, text string, out printer) error {
	if words := strings.Fields(strings.TrimSuffix(text, ";")); len(words) > 0 && strings.EqualFold(words[0], "consistency") {
		return s.setLevel(strings.Join(words[1:], " "))
	}
	query, first := client.Text(text), true
	query.Consistency = s.level
	for page, err := range s.Pages(ctx, query) {
		if err == nil {
			err = s.show(page, first, out)
		}
		if first = false; err != nil {
			return err
		}
	}
	return nil
}

func (s *cqlSession) show(page *wire.Reply, first bool, out printer) error {
	for _, warning := range page.Warnings {
		fmt.Fprintln(s.notes, "Warning:", warning)
	}
	if page.Keyspace != "" {
		s.keyspace = page.Keyspace
	}
	// DESCRIBE's statements are meant to be read and pasted, which a table would prevent.
	definition := slices.IndexFunc(page.Columns, func(c statement.Column) bool { return c.Name == "create_statement" })
	if table, ok := out.(*tablePrinter); ok && definition >= 0 {
		for row := range page.Rows() {
			for line := range strings.SplitSeq(string(row[definition])+"\n", "\n") {
				fmt.Fprintln(table, Visible(line))
			}
		}
		return table.Flush()
	}
	if first && page.Columns != nil {
		columns := make([]column, len(page.Columns))
		for i, c := range page.Columns {
			columns[i] = column{name: c.Name, numeric: c.Type.IsNumeric(), text: c.Type.Format, appendJSON: c.Type.AppendJSON}
		}
		out.begin(columns)
	}
	for row := range page.Rows() {
		if err := out.row(row); err != nil {
			return err
		}
	}
	return nil
}

func (s *cqlSession) setLevel(name string) error {
	if level, ok := consistency.Parse(name); ok {
		s.level = level
	} else if name != "" {
		return fmt.Errorf("%q is not a consistency level; try ONE, QUORUM or ALL", name)
	}
	fmt.Fprintf(s.notes, "Consistency level is %s.\n", s.level)
	return nil
}

func (s *cqlSession) names(ctx context.Context) (names []string, _ error) {
	for page, err := range s.Pages(ctx, client.Text("SELECT keyspace_name, table_name, column_name FROM system_schema.columns")) {
		if err != nil {
			return nil, err
		}
		for row := range page.Rows() {
			names = append(names, namesOf(row[0], row[1], row[2])...)
		}
	}
	return names, nil
}
