// Package describe answers DESCRIBE with the CQL that recreates a schema, in the words and layout of Cassandra.
package describe

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/meta"
	"github.com/mantodb/manto/internal/row"
)

// Cluster tells what DESCRIBE CLUSTER shows.
type Cluster interface {
	Snapshot() *meta.Snapshot
}

// Plan plans a DESCRIBE statement.
func Plan(s *ast.Describe, scope statement.Scope, cluster Cluster) (statement.Statement, error) {
	if s.Kind == ast.ClusterObject {
		return planCluster(scope, cluster), nil
	}
	elements, err := find(s, scope)
	if err != nil {
		return nil, err
	}
	columns := textColumns("keyspace_name", "type", "name")
	if !s.Listing {
		columns = append(columns, textColumns("create_statement")...)
	}
	return &planned{statement.Signature{Columns: columns}, s, elements, scope.Schema.Version[:]}, nil
}

func textColumns(names ...string) []statement.Column {
	columns := make([]statement.Column, len(names))
	for i, name := range names {
		columns[i] = statement.Column{Keyspace: "system", Table: "describe", Name: name, Type: cqltype.Text}
	}
	return columns
}

type planned struct {
	signature statement.Signature
	parsed    *ast.Describe
	elements  []element
	// version is that of the schema. A paging state is the version and then the number of rows that were sent.
	version []byte
}

func (p *planned) Signature() *statement.Signature { return &p.signature }

func (p *planned) Execute(_ context.Context, req *statement.Request, out *statement.Result) error {
	if req.NoWait {
		return row.ErrWouldWait
	}
	start, err := p.resume(req.PagingState)
	if err != nil {
		return err
	}
	page := p.elements[start:]
	if req.PageSize > 0 && req.PageSize < len(page) {
		page = page[:req.PageSize]
		out.PagingState = binary.BigEndian.AppendUint32(bytes.Clone(p.version), uint32(start+len(page)))
	}
	out.Columns = p.signature.Columns
	for _, e := range page {
		values := [][]byte{[]byte(cqltype.QuoteName(e.keyspace)), []byte(e.kind), []byte(cqltype.QuoteName(e.name))}
		if !p.parsed.Listing {
			values = append(values, []byte(e.cql(p.parsed.WithInternals)))
		}
		out.AddRow(values...)
	}
	return nil
}

func (p *planned) resume(state []byte) (int, error) {
	if state == nil {
		return 0, nil
	}
	if len(state) != len(p.version)+4 {
		return 0, row.ErrBadPosition
	}
	sent, sameSchema := bytes.CutPrefix(state, p.version)
	if !sameSchema {
		return 0, cqlerr.Invalidf("The schema has changed since the previous page of the DESCRIBE statement result. " +
			"Please retry the DESCRIBE statement.")
	}
	return min(int(binary.BigEndian.Uint32(sent)), len(p.elements)), nil
}
