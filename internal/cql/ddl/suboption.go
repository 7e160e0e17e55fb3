package ddl

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mantodb/manto/internal/cqlerr"
)

// rule checks one entry of a map option. Each refusal below is a format for the value and then the name.
type rule func(name, value string) error

// subOptions holds a rule for each entry that a class understands.
type subOptions map[string]rule

// check returns the entries that have no rule.
func (s subOptions) check(options map[string]string) (unknown map[string]string, err error) {
	unknown = map[string]string{}
	for _, name := range sortedKeys(options) {
		if check := s[name]; check == nil {
			unknown[name] = options[name]
		} else if err := check(name, options[name]); err != nil {
			return nil, err
		}
	}
	return unknown, nil
}

func merged(sets ...subOptions) subOptions {
	all := subOptions{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func suggestClass(class string, classes map[string]subOptions) string {
	if near := cqlerr.Suggest(class, maps.Keys(classes)); near != "" {
		return strings.ReplaceAll(near, `"`, "'")
	}
	return ". The classes are: " + strings.Join(sortedKeys(classes), ", ")
}

func satisfying(ok func(value string) bool, refusal string) rule {
	return func(name, value string) error { return unless(ok(value), cqlerr.Configf(refusal, value, name)) }
}

func allOf(rules ...rule) rule {
	return func(name, value string) (err error) {
		for _, check := range rules {
			err = cmp.Or(err, check(name, value))
		}
		return err
	}
}

func anything(_, _ string) error { return nil }

func oneOf(refusal string, allowed ...string) rule {
	return satisfying(func(value string) bool { return slices.Contains(allowed, value) }, refusal)
}

func between(low, high int, refusal string) rule {
	return satisfying(func(value string) bool {
		number, ok := parseInt32(value)
		return ok && low <= number && number <= high
	}, refusal)
}

func atLeast(least int64, refusal string) rule {
	return func(name, value string) error {
		number, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return cqlerr.Configf("%s is not a parsable int (base10) for %s", value, name)
		}
		return unless(number >= least, cqlerr.Configf(refusal, value, name))
	}
}
