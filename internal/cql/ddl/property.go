package ddl

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cql/ast"
	"github.com/mantodb/manto/internal/cqlerr"
)

func checkPropertyNames(properties ast.Properties, known ...string) error {
	for _, name := range sortedKeys(properties) {
		if !slices.Contains(known, name) {
			return cqlerr.Syntaxf("Unknown property '%s'%s", name, cqlerr.Suggest(name, slices.Values(known)))
		}
	}
	return nil
}

func textProperty(name string, value ast.Property) (string, error) {
	if value.Map != nil {
		return "", cqlerr.Syntaxf("Invalid value for property '%s'. It should be a string", name)
	}
	return value.Text, nil
}

// mapProperty returns a copy that the caller may change, or nil if the property was not given.
func mapProperty(properties ast.Properties, name string) (map[string]string, error) {
	value, given := properties[name]
	if given && value.Map == nil {
		return nil, cqlerr.Syntaxf("Invalid value for property '%s'. It should be a map.", name)
	}
	return maps.Clone(value.Map), nil
}

func booleanProperty(name string, value ast.Property) (bool, error) {
	text, err := textProperty(name, value)
	if err != nil {
		return false, err
	}
	switch strings.ToLower(text) {
	case "1", "true", "yes":
		return true, nil
	case "0", "false", "no":
		return false, nil
	}
	return false, cqlerr.Syntaxf("Invalid boolean value %s for '%s'. Positive values can be '1', 'true' or 'yes'. "+
		"Negative values can be '0', 'false' or 'no'.", text, name)
}

func isBoolean(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

func parseInt32(text string) (int, bool) {
	number, err := strconv.ParseInt(text, 10, 32)
	return int(number), err == nil
}

// take removes an entry from a map and returns it.
func take(options map[string]string, name string) (value string, given bool) {
	value, given = options[name]
	delete(options, name)
	return value, given
}

// qualifiedClass puts a bare Java class in its usual package.
func qualifiedClass(javaPackage, class string) string {
	if strings.Contains(class, ".") {
		return class
	}
	return javaPackage + class
}

// bracketed lists the names in a map as Java prints a set.
func bracketed(options map[string]string) string {
	return "[" + strings.Join(sortedKeys(options), ", ") + "]"
}
