package sqltext

import "strings"

// Split cuts a script that may still be growing into the statements that a semicolon has ended, and the rest. The rest is
// empty if only blanks and comments remain. Faults other than an open quote or comment are left for the server to report.
func Split(script string) (complete []string, rest string) {
	r := reader{text: script}
	var pending Tokens
	for {
		before := r.pos
		_, err := r.skipSpace()
		start := r.pos
		if err != nil {
			start = before
		}
		if len(pending) > 0 {
			start = int(pending[0].Start)
		}
		if r.pos >= len(script) {
			return complete, strings.TrimSpace(script[start:])
		}
		token := Token{Start: int32(r.pos)}
		token.Kind, _ = r.token()
		r.pos = min(max(r.pos, int(token.Start)+1), len(script))
		token.Text = script[token.Start:r.pos]
		if !token.Is(";") || pending.isOpenBatch() {
			pending = append(pending, token)
		} else if len(pending) > 0 {
			complete, pending = append(complete, strings.TrimSpace(script[start:token.Start])), nil
		}
	}
}

// Statements cuts a whole script at its semicolons and leaves out empty statements. A CQL batch stays whole.
func (ts Tokens) Statements() []Tokens {
	var statements []Tokens
	start := 0
	for i := 0; i <= len(ts); i++ {
		if i < len(ts) && (!ts[i].Is(";") || ts[start:i].isOpenBatch()) {
			continue
		}
		if i > start {
			statements = append(statements, ts[start:i:i])
		}
		start = i + 1
	}
	return statements
}

// IsBatch reports whether the list opens a CQL batch.
func (ts Tokens) IsBatch() bool {
	return ts.At(0).Is("begin") && (ts.At(1).Is("batch") || ts.At(2).Is("batch"))
}

func (ts Tokens) isOpenBatch() bool {
	return ts.IsBatch() && !ts[len(ts)-2:].HasPrefix("apply", "batch")
}
