package ddl

import (
	"fmt"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
)

// refuseUnsupported lets through only DROP ... IF EXISTS, which has nothing to do.
func refuseUnsupported(s *ast.Unsupported, scope statement.Scope) error {
	advice := s.Feature + " are disabled: Manto does not support them"
	if s.Dropped == "" || s.Dropped == "Identity" {
		return unless(s.IfExists, cqlerr.Invalidf("%s", advice))
	}
	keyspace, err := scope.KeyspaceOf(s.Name)
	if err != nil {
		return err
	} else if isLocalSystem(keyspace) {
		return errSystemKeyspace(keyspace)
	}
	name := fmt.Sprintf("'%s.%s%s'", keyspace, s.Name.Name, s.Detail)
	if s.Dropped == "Trigger" {
		name = fmt.Sprintf("'%s' on '%s.%s'", s.Name.Name, keyspace, s.Detail)
	}
	return unless(s.IfExists, cqlerr.Invalidf("%s %s doesn't exist. %s", s.Dropped, name, advice))
}
