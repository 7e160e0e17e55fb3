package parser

import (
	"slices"
	"strings"
)

// unreservedKeywords leaves out the native types.
var unreservedKeywords = strings.Fields(`access aggregate aggregates all ann as called cast cidrs cluster clustering
	columnfamilies compact contains count custom datacenters default distinct exists filtering finalfunc frozen function
	functions group hashed identity initcond input internals json key keys keyspaces language like list login map masked
	maxwritetime mbean mbeans nologin nosuperuser only options partition password per permission permissions replace returns
	role roles select_masked sfunc static storage stype superuser tables trigger ttl tuple type types unmask unset user users
	values vector writetime`)

// isUnreservedKeyword reports whether the token is a keyword that is also a name. An option's value may be one.
func isUnreservedKeyword(token Token) bool {
	return isNativeType(token) || slices.ContainsFunc(unreservedKeywords, token.Is)
}
