package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/mantodb/manto/internal/cqlerr"
)

// configFile is a flag that names a YAML file with values for the command's other flags.
type configFile string

// BeforeResolve is kong's hook. With the flag's variable set it is called whatever the command.
func (configFile) BeforeResolve(ctx *kong.Context, path *kong.Path) error {
	if ctx.Selected() == nil || !slices.Contains(ctx.Selected().Flags, path.Flag) {
		return nil
	}
	file := string(ctx.FlagValue(path.Flag).(configFile))
	settings, err := readSettings(file, ctx.Selected().Flags)
	if err != nil {
		return err
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil
		}
		return settings[flag.Name], nil
	}))
	return nil
}

// readSettings returns each value as the text that its flag would take, by the flag's name.
func readSettings(file string, flags []*kong.Flag) (map[string]any, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var document map[string]yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	settings := map[string]any{}
	for _, flag := range flags {
		settings[flag.Name] = nil
	}
	delete(settings, "config")
	for key, value := range document {
		name := strings.ReplaceAll(key, "_", "-")
		if _, known := settings[name]; !known {
			return nil, fmt.Errorf("%s:%d: unknown setting %q%s", file, value.Line, key, cqlerr.Suggest(name, maps.Keys(settings)))
		}
		var list []string
		switch {
		case value.Kind == yaml.ScalarNode && value.Tag != "!!null":
			settings[name] = value.Value
		case value.Kind == yaml.SequenceNode && value.Decode(&list) == nil:
			settings[name] = kong.JoinEscaped(list, ',')
		default:
			return nil, fmt.Errorf("%s:%d: %s needs a value or a list of values", file, value.Line, key)
		}
	}
	return settings, nil
}
