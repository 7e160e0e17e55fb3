package parser

import "strings"

// Piece is one statement of a script, without its semicolon and the comments before it.
type Piece struct {
	Text string
	// Line is where the statement starts, counted from 1.
	Line int
}

// Split cuts a script at the semicolons that end statements, keeping a batch whole and dropping empty statements.
// What follows the last of them is rest: its Text is empty unless a statement, string or comment is unfinished.
func Split(script string) (statements []Piece, rest Piece) {
	var (
		line, lineOffset = 1, 0
		count            int // of tokens in the open statement
		first, previous  Token
		inBatch          bool
	)
	piece := func(end int) Piece {
		line += strings.Count(script[lineOffset:first.Offset], "\n")
		lineOffset = first.Offset
		return Piece{script[first.Offset:end], line}
	}
	for token := range Tokenize(script) {
		if token.Is(";") && !inBatch {
			if count > 0 {
				statements = append(statements, piece(previous.Offset+len(previous.Text)))
			}
			count = 0
			continue
		}
		if count++; count == 1 {
			first = token
		}
		if token.Is("batch") {
			inBatch = first.Is("begin") && !previous.Is("apply") && (inBatch || count <= 3)
		}
		previous = token
	}
	if count > 0 {
		rest = piece(len(script))
	}
	return statements, rest
}
