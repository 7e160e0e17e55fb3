package pgcatalog

import "github.com/mantodb/manto/internal/sql/sqltext"

// Translate returns the text of a query without the syntax of Postgres that DuckDB cannot parse or resolve.
func Translate(query sqltext.Tokens) string { return translate(query).String() }

func translate(tokens sqltext.Tokens) (out sqltext.Tokens) {
	for c := tokens.Cursor(); len(c.Rest) > 0; {
		space := c.Peek().Space
		if c.Accept("collate", catalogSchema, ".", "default") {
			continue
		}
		// The catalogs are found before any keyspace, and there is one set of functions and types.
		if c.Rest.HasPrefix(catalogSchema, ".") || c.Rest.HasPrefix("information_schema", ".") && c.Rest.At(3).Is("(") {
			c.Rest = c.Rest[2:]
		}
		token := c.Next()
		switch afterDot := out.At(len(out)-1).Is(".", "as"); {
		case token.Kind == sqltext.Group:
			token.Inner = translate(token.Inner)
		case token.Is("operator") && c.Peek().Is("("):
			token = sqltext.Raw(translate(c.Next().Inner).String())
		case token.Is("pg_get_keywords"):
			c.Accept("(")
		case afterDot || c.Peek().Is("(", "."):
		case isOnlyAName(token, c.Peek()):
			token = sqltext.Raw(sqltext.QuoteName(token.Value()))
		case token.Is("current_user", "session_user", "current_role"):
			token = sqltext.Raw(`"current_user"()`)
		case token.Is("current_schema"):
			token = sqltext.Raw(`"current_schema"()`)
		case token.Is("current_catalog"):
			token = sqltext.Raw("current_database()")
		}
		token.Space = space
		out = append(out, token)
	}
	return out
}

// isOnlyAName finds a word that DuckDB reserves and Postgres does not, where it cannot be a keyword. Tools do not quote those.
func isOnlyAName(word, next sqltext.Token) bool {
	if word.Is("at") {
		return !next.Is("time", "local")
	}
	return word.Is("anti", "asof", "glob", "lambda", "pivot", "positional", "qualify", "semi", "show", "unpack", "unpivot") &&
		(next.Kind == sqltext.End || next.Is(",", "::", "=", "<", ">", "<=", ">=", "<>", "!=", "as", "is", "in", "between", "asc",
			"desc", "from"))
}
