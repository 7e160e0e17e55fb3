package ddl

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

const factorOption = "replication_factor"

func (e *edit) createKeyspace(s *ast.CreateKeyspace) error {
	replication, err := replicationOptions(s.Properties)
	switch {
	case err != nil:
		return err
	case replication == nil:
		return cqlerr.Invalidf("Missing mandatory option 'replication'")
	case e.keyspace != nil || isReplicatedSystem(e.name):
		return unless(s.IfNotExists, e.alreadyExists(""))
	case len(replication) == 0:
		return cqlerr.Configf("Missing replication strategy class")
	}
	e.keyspace = &schema.Keyspace{
		ID: schema.KeyspaceID(e.newID()), Name: e.name, DurableWrites: true, Replication: schema.Replication{Factor: 1},
	}
	e.report(created, onKeyspace, "")
	return e.configureKeyspace(s.Properties, replication)
}

func (e *edit) alterKeyspace(s *ast.AlterKeyspace) error {
	replication, err := replicationOptions(s.Properties)
	if err != nil {
		return err
	}
	if isReplicatedSystem(e.name) {
		e.warn("The options of %s have no effect in Manto: every node has the roles, and can read all traces and view states", e.name)
		return nil
	} else if e.keyspace == nil {
		return unless(s.IfExists, e.requireKeyspace())
	}
	e.report(updated, onKeyspace, "")
	return e.configureKeyspace(s.Properties, replication)
}

func (e *edit) dropKeyspace(s *ast.Drop) error {
	if e.keyspace == nil {
		near := cqlerr.Suggest(e.name, maps.Keys(e.scope.Schema.Keyspaces))
		return unless(s.IfExists, cqlerr.Invalidf("Keyspace '%s' doesn't exist%s", e.name, near))
	}
	for view := range e.viewsWithTargets() {
		if view.Keyspace != e.name && view.View.Query.Target.Keyspace == e.name {
			return cqlerr.Invalidf("Cannot drop keyspace %s while materialized view %s writes to it", e.name, view)
		}
	}
	e.keyspace = nil
	e.report(dropped, onKeyspace, "")
	return nil
}

func replicationOptions(properties ast.Properties) (map[string]string, error) {
	if err := checkPropertyNames(properties, "replication", "durable_writes"); err != nil {
		return nil, err
	}
	options, err := mapProperty(properties, "replication")
	if _, hasClass := options["class"]; len(options) > 0 && !hasClass {
		return nil, cqlerr.Configf("Missing replication strategy class")
	}
	return options, err
}

func (e *edit) configureKeyspace(properties ast.Properties, replication map[string]string) (err error) {
	next := *e.keyspace
	if value, given := properties["durable_writes"]; given {
		if next.DurableWrites, err = booleanProperty("durable_writes", value); err != nil {
			return err
		}
	}
	if len(replication) > 0 {
		next.Replication, err = e.replication(replication)
	}
	e.keyspace = &next
	return err
}

func (e *edit) replication(options map[string]string) (schema.Replication, error) {
	const javaPackage = "org.apache.cassandra.locator."
	class, _ := take(options, "class")
	switch class = qualifiedClass(javaPackage, class); class {
	case javaPackage + "SimpleStrategy":
		return e.simpleStrategy(options)
	case javaPackage + "NetworkTopologyStrategy":
		return e.networkStrategy(options)
	case javaPackage + "OldNetworkTopologyStrategy":
		return schema.Replication{}, cqlerr.Configf(
			"The support for the OldNetworkTopologyStrategy has been removed in C* version 4.0. Use NetworkTopologyStrategy")
	case javaPackage + "LocalStrategy":
		return schema.Replication{}, cqlerr.Invalidf("Unable to use given strategy class: LocalStrategy is reserved for internal use.")
	}
	return schema.Replication{}, cqlerr.Configf(
		"Unable to find replication strategy class '%s'. Use NetworkTopologyStrategy or SimpleStrategy", class)
}

func (e *edit) simpleStrategy(options map[string]string) (replication schema.Replication, err error) {
	replication.Factor = max(1, e.keyspace.Replication.Factor)
	if text, given := take(options, factorOption); given {
		if replication.Factor, err = parseFactor(text); err != nil {
			return replication, err
		}
	}
	if len(options) > 0 {
		unknown := sortedKeys(options)[0]
		return replication, cqlerr.Configf("Unrecognized strategy option {%s} passed to SimpleStrategy for keyspace %s%s",
			unknown, e.name, cqlerr.Suggest(unknown, slices.Values([]string{factorOption})))
	}
	if replication.Factor == 0 {
		return replication, cqlerr.Configf("Replication factor must be at least 1, or keyspace %s could hold no rows", e.name)
	}
	e.warnOfFactor(replication.Factor, len(e.nodes), "")
	return replication, nil
}

func (e *edit) networkStrategy(options map[string]string) (schema.Replication, error) {
	sizes := map[string]int{}
	for _, node := range e.nodes {
		sizes[node.Datacenter]++
	}
	factors := map[string]int{}
	if len(options) == 0 {
		options[factorOption] = strconv.Itoa(max(1, e.keyspace.Replication.Factor))
	}
	// A bare factor applies to each datacenter that has none yet.
	if text, given := take(options, factorOption); given {
		factor, err := parseFactor(text)
		if err != nil {
			return schema.Replication{}, err
		}
		for datacenter := range sizes {
			factors[datacenter] = factor
		}
		maps.Copy(factors, e.keyspace.Replication.Datacenters)
	}
	for _, datacenter := range sortedKeys(options) {
		var err error
		if strings.EqualFold(datacenter, factorOption) {
			return schema.Replication{}, cqlerr.Configf("%s should not appear as an option at construction time for "+
				"NetworkTopologyStrategy. Write it in lower case", factorOption)
		} else if factors[datacenter], err = parseFactor(options[datacenter]); err != nil {
			return schema.Replication{}, err
		}
	}
	maps.DeleteFunc(factors, func(_ string, factor int) bool { return factor == 0 })
	if len(factors) == 0 {
		return schema.Replication{}, cqlerr.Configf("Configuration for at least one datacenter must be present")
	}
	for _, datacenter := range sortedKeys(factors) {
		if sizes[datacenter] == 0 {
			return schema.Replication{}, cqlerr.Configf("Unrecognized strategy option {%s} passed to NetworkTopologyStrategy "+
				"for keyspace %s. The datacenters are: %s", datacenter, e.name, strings.Join(sortedKeys(sizes), ", "))
		}
		e.warnOfFactor(factors[datacenter], sizes[datacenter], " for datacenter "+datacenter)
	}
	return schema.Replication{Datacenters: factors}, nil
}

func parseFactor(text string) (int, error) {
	full, transient, hasTransient := strings.Cut(text, "/")
	factor, ok := parseInt32(full)
	switch {
	case strings.Contains(transient, "/"):
		return 0, cqlerr.Configf("Replication factor format is <replicas> or <replicas>/<transient>")
	case !ok:
		return 0, cqlerr.Configf(`For input string: "%s". A replication factor must be an integer`, full)
	case hasTransient && transient != "0":
		return 0, cqlerr.Configf("Transient replication is not enabled on this node")
	case factor < 0:
		return 0, cqlerr.Configf("Replication factor must be non-negative, found %d", factor)
	}
	return factor, nil
}

func (e *edit) warnOfFactor(factor, nodes int, where string) {
	if factor > nodes && nodes > 0 {
		e.warn("Your replication factor %d for keyspace %s is higher than the number of nodes %d%s", factor, e.name, nodes, where)
	}
}
