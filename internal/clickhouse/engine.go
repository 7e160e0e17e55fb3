package clickhouse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cql/statement"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/kafka"
	"github.com/mantodb/manto/internal/schema"
	"github.com/mantodb/manto/internal/sql/sqltext"
)

var engines = []schema.EngineName{schema.Kafka, schema.Buffer, schema.MergeTree, schema.ReplacingMergeTree, schema.SummingMergeTree}

// kafkaArguments are the settings that ENGINE = Kafka(...) gives by position.
var kafkaArguments = []string{"kafka_broker_list", "kafka_topic_list", "kafka_group_name", "kafka_format"}

// clauses are what follows ENGINE.
type clauses struct {
	arguments []sqltext.Tokens
	order     sqltext.Tokens
	settings  map[string]string
}

func (t *definition) readEngine(c *sqltext.Cursor, scope statement.Scope) error {
	t.engine.Clause = strings.TrimSpace(c.Rest.String())
	c.Expect("engine")
	c.Accept("=")
	written := c.Next().Text
	name, replicated := strings.CutPrefix(strings.ToLower(written), "replicated")
	given, err := readClauses(c)
	if err != nil {
		return err
	}
	for replicated && len(given.arguments) > 0 && given.arguments[0].At(0).Kind == sqltext.String {
		given.arguments = given.arguments[1:] // paths in ZooKeeper; the keyspace decides on replication
	}
	at := slices.IndexFunc(engines, func(engine schema.EngineName) bool { return strings.EqualFold(string(engine), name) })
	if at < 0 {
		return unsupported("Unknown table engine %s. The engines are %s", written, strings.Trim(fmt.Sprint(engines), "[]"))
	}
	switch t.engine.Name = engines[at]; t.engine.Name {
	case schema.Kafka:
		return t.useKafka(given)
	case schema.Buffer:
		return t.useBuffer(given, scope)
	}
	return t.useMergeTree(given)
}

func readClauses(c *sqltext.Cursor) (*clauses, error) {
	given := &clauses{settings: map[string]string{}}
	if c.Peek().Is("(") {
		given.arguments = c.Group().Split(",")
	}
	expression := func() sqltext.Tokens {
		return c.Until("order", "partition", "primary", "sample", "ttl", "settings", "comment")
	}
	for {
		switch {
		case c.Accept("order", "by"):
			given.order = expression()
		case c.Accept("primary", "key"):
			if key := expression(); given.order == nil {
				given.order = key
			}
		case c.Accept("partition", "by"), c.Accept("sample", "by"), c.Accept("comment"):
			expression()
		case c.Accept("ttl"):
			return nil, unsupported("A TTL expression is not supported. Expire rows with ALTER TABLE ... WITH default_time_to_live")
		case c.Accept("settings"):
			for _, setting := range expression().Split(",") {
				if len(setting) != 3 || !setting[1].Is("=") {
					return nil, cqlerr.Syntaxf("A setting is written name = value, and %s is not", setting.At(0).Text)
				}
				given.settings[setting[0].Value()] = setting[2].Value()
			}
		default:
			return given, c.Finish()
		}
	}
}

func (t *definition) useKafka(given *clauses) error {
	if len(given.arguments) > len(kafkaArguments) {
		return unsupported("ENGINE = Kafka takes brokers, topics, group and format by position. Give the rest under SETTINGS")
	}
	for i, argument := range given.arguments {
		given.settings[kafkaArguments[i]] = cmp.Or(given.settings[kafkaArguments[i]], argument.At(0).Value())
	}
	if at := slices.IndexFunc(t.columns, func(c declaration) bool { return strings.HasPrefix(c.name, "_") }); at >= 0 {
		return cqlerr.Invalidf("Column %s: in a Kafka table, names that start with _ are kept for the message's details", t.columns[at].name)
	}
	if at := slices.IndexFunc(t.columns, func(c declaration) bool { return c.field.Default != "" }); at >= 0 {
		return unsupported("Column %s: a Kafka table takes no DEFAULT. Give it to the table that the messages go to", t.columns[at].name)
	}
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(given.settings)) {
		shown = append(shown, name+" = "+sqltext.QuoteString(kafka.Redact(name, given.settings[name])))
	}
	t.engine.Clause, t.engine.Settings = "ENGINE = Kafka SETTINGS "+strings.Join(shown, ",\n    "), given.settings
	_, err := kafka.ParseSettings(given.settings)
	return err
}

// useBuffer reads Buffer(database, table, ...). Its sizes and times mean nothing, since writes are batched anyway.
func (t *definition) useBuffer(given *clauses, scope statement.Scope) error {
	if len(given.arguments) < 2 {
		return cqlerr.Syntaxf("ENGINE = Buffer needs the database and the name of the table that it stands for")
	}
	name := ast.Name{Keyspace: given.arguments[0].At(0).Value(), Name: given.arguments[1].At(0).Value()}
	if name.Keyspace == "currentdatabase" {
		name.Keyspace = ""
	}
	destination, err := scope.Table(name)
	if err != nil {
		if destination, _ = scope.Table(ast.Name{Keyspace: strings.ToLower(name.Keyspace), Name: strings.ToLower(name.Name)}); destination == nil {
			return err
		}
	}
	if destination.IsStream() {
		return cqlerr.Invalidf("A Buffer must stand for a table that holds rows, and %s holds none", destination)
	}
	t.engine.Destination = new(destination.Ref())
	return checkStorageSettings(given.settings)
}

func (t *definition) useMergeTree(given *clauses) (err error) {
	switch count := len(given.arguments); {
	case given.order == nil:
		return cqlerr.Syntaxf("ENGINE = %s needs ORDER BY", t.engine.Name)
	case t.engine.Name == schema.MergeTree && count == 0:
		return checkStorageSettings(given.settings)
	case t.engine.Name == schema.SummingMergeTree && count == 1:
		t.summed, err = t.columnsIn(given.arguments[0])
	case t.engine.Name == schema.ReplacingMergeTree && count == 1 && len(given.arguments[0]) == 1:
		t.version = given.arguments[0][0].Value()
		_, err = t.columnsIn(given.arguments[0])
	case count > 0:
		return unsupported("These arguments of %s are not supported. Give the key with ORDER BY", t.engine.Name)
	}
	if err == nil {
		t.key, err = t.columnsIn(given.order)
	}
	return cmp.Or(err, checkStorageSettings(given.settings))
}

// columnsIn reads a column's name, or a tuple of them.
func (t *definition) columnsIn(list sqltext.Tokens) (names []string, _ error) {
	items := []sqltext.Tokens{list}
	if last := list.At(len(list) - 1); last.Is("(") && len(last.Inner) > 0 && (len(list) == 1 || list.HasPrefix("tuple", "(")) {
		items = last.Inner.Split(",")
	}
	for _, item := range items {
		name := item.At(0).Value()
		if len(item) != 1 || !slices.ContainsFunc(t.columns, func(column declaration) bool { return column.name == name }) {
			return nil, unsupported("%s needs columns of the table here, and %s is not one. Store an expression in a column of its own",
				t.engine.Name, strings.TrimSpace(item.String()))
		}
		names = append(names, name)
	}
	return names, nil
}

func checkStorageSettings(settings map[string]string) error {
	for name := range settings {
		if name != "index_granularity" {
			return unsupported("Unknown setting %s", name)
		}
	}
	return nil
}
