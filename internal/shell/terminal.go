package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chzyer/readline"
)

const help = `End a statement with a semicolon; it may span lines. Tab completes, the arrows and Ctrl-R search the history.
Ctrl-C drops the line or stops a query. Ctrl-D or "exit" leaves.
"DESCRIBE TABLES;" shows what is there; psql's backslash commands do not work here.
In CQL, "DESCRIBE TABLE name;" shows a definition, and "CONSISTENCY ONE;" sets the level, which starts as QUORUM.`

const completionTimeout = 2 * time.Second

// Interact reads statements from the terminal until the user leaves.
func (s *Shell) Interact(ctx context.Context) error {
	words := &completer{ctx: ctx, language: s.language}
	terminal, err := readline.NewEx(&readline.Config{
		HistoryFile: historyFile(), DisableAutoSaveHistory: true, HistorySearchFold: true, AutoComplete: words,
	})
	if err != nil {
		return err
	}
	defer terminal.Close()
	defer context.AfterFunc(ctx, func() { _ = terminal.Close() })()
	fmt.Fprintln(s.options.Notes, `Type "help" for help.`)

	for pending := ""; ; {
		prompt := s.language.prompt() + "> "
		if pending != "" {
			prompt = fmt.Sprintf("%*s", len(prompt), "... ")
		}
		terminal.SetPrompt(prompt)
		line, err := terminal.Readline()
		switch command := strings.ToLower(strings.Trim(pending+line, "; \t")); {
		case errors.Is(err, readline.ErrInterrupt):
			pending = ""
		case errors.Is(err, io.EOF) || command == "exit" || command == "quit" || command == `\q`:
			return nil
		case err != nil:
			return err
		case command == "help" || strings.HasPrefix(command, `\`):
			fmt.Fprintln(s.options.Notes, help)
		default:
			var statements []string
			if statements, pending = s.language.split(pending + line); pending != "" {
				pending += "\n"
			}
			for _, statement := range statements {
				for _, entry := range historyEntries(statement) {
					_ = terminal.SaveHistory(entry) // The shell is of use without its history.
				}
				s.runInterruptibly(ctx, statement)
				words.names = nil // the schema may have changed
			}
		}
	}
}

func (s *Shell) runInterruptibly(ctx context.Context, statement string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if err := s.run(ctx, statement); ctx.Err() != nil {
		fmt.Fprintln(s.options.Notes, "Stopped.")
	} else if err != nil {
		fmt.Fprintln(s.options.Notes, "Error:", err)
	}
}

// historyFile returns the name of a file that only the user can read, or "" if there can be none.
func historyFile() string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	file, err := os.OpenFile(filepath.Join(home, ".manto_history"), os.O_CREATE, 0o600)
	if err != nil {
		return ""
	}
	defer file.Close()
	return file.Name()
}

// historyEntries joins a statement's lines, unless a comment would then swallow the rest of it or a string would change.
func historyEntries(statement string) []string {
	if strings.Contains(strings.ToLower(statement), "password") {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(statement, ";"), "\n")
	if needsItsEnd(lines[len(lines)-1]) {
		lines = append(lines, "")
	}
	if lines[len(lines)-1] += ";"; slices.ContainsFunc(lines, needsItsEnd) {
		return lines
	}
	return []string{strings.Join(lines, " ")}
}

var closedString = regexp.MustCompile(`'[^']*'`)

// needsItsEnd reports whether a line may end within a comment or a string.
func needsItsEnd(line string) bool {
	line = closedString.ReplaceAllString(line, "")
	return slices.ContainsFunc([]string{"--", "//", "'", "$$"}, func(mark string) bool { return strings.Contains(line, mark) })
}

var keywords = strings.Fields(`allow alter and apply asc batch begin between cache consistency contains count create delete desc
	describe distinct drop exists explain filtering from grant group having index insert into join json keyspace keyspaces limit
	materialized not null order partition primary replication revoke role select static table tables timestamp token truncate ttl
	type uncache update using values view where with writetime`)

// completer finishes keywords, in the letter case that the user began with, and names from the schema.
type completer struct {
	ctx      context.Context
	language language
	names    []string
}

func (c *completer) Do(line []rune, cursor int) (endings [][]rune, typed int) {
	start := cursor
	for start > 0 && (unicode.IsLetter(line[start-1]) || unicode.IsDigit(line[start-1]) || strings.ContainsRune("_.", line[start-1])) {
		start--
	}
	word := string(line[start:cursor])
	if word == "" {
		return nil, 0
	}
	if c.names == nil {
		ctx, cancel := context.WithTimeout(c.ctx, completionTimeout)
		defer cancel()
		c.names, _ = c.language.names(ctx) // keywords complete even so
	}
	candidates := slices.Concat(c.names, keywords)
	for _, keyword := range keywords {
		candidates = append(candidates, strings.ToUpper(keyword))
	}
	slices.Sort(candidates)
	for _, candidate := range slices.Compact(candidates) {
		if ending, ok := strings.CutPrefix(candidate, word); ok {
			endings = append(endings, []rune(ending))
		}
	}
	return endings, cursor - start
}

// namesOf lists the ways to refer to a column, its table and its keyspace.
func namesOf(keyspace, table, column []byte) []string {
	return []string{string(keyspace), string(table), string(keyspace) + "." + string(table), string(column)}
}
