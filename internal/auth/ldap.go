package auth

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"
)

const ldapTimeout = 5 * time.Second

// LDAP logs users in by binding to a directory server as them.
type LDAP struct {
	// URL is ldaps://, or ldap:// with StartTLS. Only a server on loopback is spoken to in the clear.
	URL *url.URL
	// UserDN has {user} where the name goes.
	UserDN string
	// GroupBase is searched for the groups that list the user as a member.
	GroupBase string
	// Roles maps a group's cn to a role.
	Roles map[string]string
	TLS   *tls.Config
}

// rolesOf checks a password and returns the roles that the user's groups map to, in order.
func (l *LDAP) rolesOf(name, password string) ([]string, error) {
	// A server ignores letter case and spaces, so other spellings would be further roles for one person.
	if password == "" || name != strings.ToLower(strings.Join(strings.Fields(name), " ")) {
		return nil, errWrongPassword
	}
	conn, err := ldap.DialURL(l.URL.String(), ldap.DialWithDialer(&net.Dialer{Timeout: ldapTimeout}), ldap.DialWithTLSConfig(l.TLS))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn.SetTimeout(ldapTimeout)
	if l.URL.Scheme == "ldap" && !net.ParseIP(l.URL.Hostname()).IsLoopback() {
		if err := conn.StartTLS(l.TLS); err != nil {
			return nil, err
		}
	}
	user := strings.ReplaceAll(l.UserDN, "{user}", ldap.EscapeDN(name))
	if err := conn.Bind(user, password); err != nil {
		return nil, err
	}
	filter := fmt.Sprintf("(|(member=%[1]s)(uniqueMember=%[1]s)(memberUid=%[2]s))", ldap.EscapeFilter(user), ldap.EscapeFilter(name))
	groups, err := conn.Search(&ldap.SearchRequest{
		BaseDN: l.GroupBase, Scope: ldap.ScopeWholeSubtree, Filter: filter, Attributes: []string{"cn"},
	})
	if err != nil {
		return nil, err
	}
	var roles []string
	for _, group := range groups.Entries {
		for mapped, role := range l.Roles {
			if strings.EqualFold(mapped, group.GetEqualFoldAttributeValue("cn")) {
				roles = append(roles, role)
			}
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles), nil
}
