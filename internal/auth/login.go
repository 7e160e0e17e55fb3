package auth

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/xdg-go/scram"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	// maxHashing is how many passwords are checked at once, so that a storm of logins leaves CPU for the rest.
	maxHashing = 2
	// failurePause slows down guessing.
	failurePause = 250 * time.Millisecond
	// maxAuditedName keeps a stranger from filling the audit log.
	maxAuditedName = 256
)

var errWrongPassword = errors.New("unknown role or wrong password")

// Client says where a login comes from.
type Client struct{ Port, Address string }

// Login checks a name and a password.
func (s *Service) Login(ctx context.Context, name, password string, from Client) error {
	role := s.current().directory.Roles[name]
	if s.config.LDAP != nil && (role == nil || role.External) {
		return s.conclude(ctx, name, from, s.loginExternally(ctx, name, password))
	}
	select {
	case s.hashing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	matches := s.verifier(name).matches(password)
	if <-s.hashing; !matches {
		return s.conclude(ctx, name, from, errWrongPassword)
	}
	return s.conclude(ctx, name, from, nil)
}

// verifier gives a decoy for a name that has no password, so that it takes as long to refuse as any other.
func (s *Service) verifier(name string) *Password {
	if role := s.current().directory.Roles[name]; role != nil && role.Password != nil {
		return role.Password
	}
	return s.decoy.saltedFor(name)
}

// NeedsPlainPassword reports whether a name cannot log in by SCRAM, because LDAP or a bcrypt hash decides.
func (s *Service) NeedsPlainPassword(name string) bool {
	role := s.current().directory.Roles[name]
	return s.config.LDAP != nil && (role == nil || role.External) || s.verifier(name).Bcrypt != ""
}

// SASL is the client's side of a SCRAM exchange.
type SASL interface {
	BeginSASL(mechanism string) (first string, err error)
	ContinueSASL(challenge string) (answer string, err error)
	FinishSASL(outcome string)
}

// LoginSCRAM checks that a client knows a role's password, without seeing it.
func (s *Service) LoginSCRAM(ctx context.Context, name string, client SASL, from Client) error {
	verifier := s.verifier(name)
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) {
		return scram.StoredCredentials{KeyFactors: verifier.factors(), StoredKey: verifier.StoredKey, ServerKey: verifier.ServerKey}, nil
	})
	if err != nil {
		return err
	}
	conversation := server.NewConversation()
	message, err := client.BeginSASL("SCRAM-SHA-256")
	if err != nil {
		return err // psql hangs up here to ask for the password, which is no failed login
	}
	if message, err = conversation.Step(message); err != nil {
		return s.conclude(ctx, name, from, err)
	}
	if message, err = client.ContinueSASL(message); err != nil {
		return err
	}
	if message, err = conversation.Step(message); err != nil || !conversation.Valid() {
		return s.conclude(ctx, name, from, errWrongPassword)
	}
	if err := s.conclude(ctx, name, from, nil); err != nil {
		return err
	}
	client.FinishSASL(message)
	return nil
}

// conclude records a login. The client never learns why one failed, unless it has proved its password.
func (s *Service) conclude(ctx context.Context, name string, from Client, failure error) error {
	name = name[:min(len(name), maxAuditedName)]
	refusal := cqlerr.New(cqlerr.BadCredentials, "Provided username %s and/or password are incorrect", name)
	if role := s.current().directory.Roles[name]; failure == nil && (role == nil || !role.Login) {
		refusal.Message = name + " is not permitted to log in"
		failure = refusal
	}
	if failure == nil {
		s.config.Audit.Info("login", "role", name, "port", from.Port, "from", from.Address)
		return nil
	}
	s.config.Audit.Warn("login refused", "role", name, "port", from.Port, "from", from.Address, "reason", failure)
	select {
	case <-time.After(failurePause):
	case <-ctx.Done():
	}
	return refusal
}

// loginExternally keeps a role for the LDAP user, as a member of the roles that its groups map to.
func (s *Service) loginExternally(ctx context.Context, name, password string) error {
	mapped, err := s.config.LDAP.rolesOf(name, password)
	if err != nil {
		return err
	}
	existing := func(directory *Directory) []string {
		return slices.DeleteFunc(slices.Clone(mapped), func(role string) bool { return role == name || directory.Roles[role] == nil })
	}
	directory := s.current().directory
	if role := directory.Roles[name]; role != nil && !slices.Equal(role.MemberOf, existing(directory)) || role == nil && len(mapped) > 0 {
		err = s.Update(ctx, func(directory *Directory) error {
			switch role := directory.Roles[name]; {
			case role == nil:
				return directory.Add(name, &Role{Login: true, External: true, MemberOf: existing(directory)})
			case role.External:
				role.MemberOf = existing(directory)
				return nil
			}
			return errWrongPassword // a local role has taken the name meanwhile
		})
	}
	if err == nil && len(mapped) == 0 {
		return errors.New("the LDAP user is in no group that maps to a role")
	}
	return err
}
