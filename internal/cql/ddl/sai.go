package ddl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/cqltype"
	"github.com/mantodb/manto/internal/schema"
)

var (
	analysisOptions = []string{"ascii", "case_sensitive", "normalize"}
	vectorOptions   = []string{"construction_beam_width", "maximum_node_connections", "optimize_for", "similarity_function"}
)

// checkStorageAttached checks a custom index, which can only be a storage-attached one.
func checkStorageAttached(index *schema.Index, table *schema.Table, targets []ast.IndexTarget) error {
	if !strings.EqualFold(index.Class, "sai") && !strings.EqualFold(index.Class, "StorageAttachedIndex") &&
		index.Class != "org.apache.cassandra.index.sai.StorageAttachedIndex" {
		return cqlerr.Configf("Unable to find custom indexer class '%s'. The only one is 'sai'", index.Class)
	}
	unknown := maps.Clone(index.Options)
	for _, name := range slices.Concat(analysisOptions, vectorOptions) {
		delete(unknown, name)
	}
	switch {
	case len(unknown) > 0:
		return cqlerr.Configf("Properties specified %s are not understood by StorageAttachedIndex", bracketed(unknown))
	case len(targets) == 0:
		return cqlerr.Invalidf("Failed to retrieve target column for: a storage-attached index, which needs one")
	case len(targets) > 1:
		return cqlerr.Invalidf("A storage-attached index cannot be created over multiple columns: %s, %s",
			targets[0].Column, targets[1].Column)
	}
	column := table.ColumnByID(index.Column)
	for _, other := range table.Indexes {
		if other.SAI && other.Column == index.Column && other.Target == index.Target {
			return cqlerr.Invalidf("Cannot create more than one storage-attached index on the same column: %s", column.Name)
		}
	}
	terms := indexedTypes(column.Type, index.Target)
	if err := cmp.Or(checkAnalysis(index.Options, column, terms), checkVectorIndex(index.Options, terms[0])); err != nil {
		return err
	}
	if slices.ContainsFunc(terms, func(t *cqltype.Type) bool { return t.Kind == cqltype.KindBlob }) {
		return cqlerr.Invalidf("Unsupported type: blob")
	}
	return nil
}

// indexedTypes returns the type of what an index holds: two types for a map's entries.
func indexedTypes(t *cqltype.Type, target schema.IndexTarget) []*cqltype.Type {
	switch target {
	case schema.IndexKeys:
		return t.Elems[:1]
	case schema.IndexValues:
		return t.Elems[len(t.Elems)-1:]
	case schema.IndexEntries:
		return t.Elems
	}
	return []*cqltype.Type{t}
}

func checkAnalysis(options map[string]string, column *schema.Column, terms []*cqltype.Type) error {
	for _, name := range analysisOptions {
		switch value, given := options[name]; {
		case !given:
		case column.IsKey():
			return cqlerr.Invalidf("Analysis options are not supported on primary key columns, but found {'%s': '%s'}", name, value)
		case len(terms) > 1 || !terms[0].IsString():
			return cqlerr.Invalidf("CQL type %s cannot be analyzed.", terms[0])
		case value == "":
			return cqlerr.Invalidf("Empty value for boolean option '%s'", name)
		case !isBoolean(value):
			return cqlerr.Invalidf("Illegal value for boolean option '%s': %s", name, value)
		}
	}
	return nil
}

func checkVectorIndex(options map[string]string, t *cqltype.Type) error {
	has := func(name string) bool {
		_, given := options[name]
		return given
	}
	if t.Kind != cqltype.KindVector {
		if slices.ContainsFunc(vectorOptions, has) {
			return cqlerr.Invalidf("CQL type %s cannot have vector options", t)
		}
		return nil
	}
	const exact = "Manto compares all vectors exactly, and builds no graph"
	similarity, goal := strings.ToUpper(options["similarity_function"]), strings.ToUpper(options["optimize_for"])
	switch {
	case has("maximum_node_connections"):
		return cqlerr.Invalidf("Maximum node connections cannot be set. %s", exact)
	case has("construction_beam_width"):
		return cqlerr.Invalidf("Construction beam width cannot be set. %s", exact)
	case has("similarity_function") && !slices.Contains([]string{"EUCLIDEAN", "DOT_PRODUCT", "COSINE"}, similarity):
		return cqlerr.Invalidf("Similarity function %s was not recognized for index. Valid values are: EUCLIDEAN, DOT_PRODUCT, COSINE",
			similarity)
	case has("optimize_for") && goal != "LATENCY" && goal != "RECALL":
		return cqlerr.Invalidf("optimize_for '%s' was not recognized for index. Valid values are: LATENCY, RECALL", goal)
	case t.Elems[0].Kind != cqltype.KindFloat:
		return cqlerr.Invalidf("SAI ANN indexes are only allowed on vector columns with float elements")
	case t.Dimension == 1 && cmp.Or(similarity, "COSINE") == "COSINE":
		return cqlerr.Invalidf("Cosine similarity is not supported for single-dimension vectors")
	}
	return nil
}
