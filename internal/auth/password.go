package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"strings"

	"github.com/xdg-go/scram"
	"golang.org/x/crypto/bcrypt"

	"github.com/mantodb/manto/internal/cqlerr"
)

const (
	scramIterations   = 15000
	maxPasswordLength = 1024
	// maxBcryptCost keeps an imported hash from making each login take minutes.
	maxBcryptCost = 14
)

// Password is what is stored in place of a password: a SCRAM-SHA-256 verifier, or a bcrypt hash brought from Cassandra.
type Password struct {
	Salt       string `json:"salt,omitempty"`
	Iterations int    `json:"iterations,omitempty"`
	StoredKey  []byte `json:"stored_key,omitempty"`
	ServerKey  []byte `json:"server_key,omitempty"`
	Bcrypt     string `json:"bcrypt,omitempty"`
}

// NewPassword hashes a password with a fresh salt.
func NewPassword(plain string) (*Password, error) {
	if plain == "" || len(plain) > maxPasswordLength {
		return nil, cqlerr.Invalidf("A password must have between 1 and %d bytes", maxPasswordLength)
	}
	p := &Password{Salt: rand.Text(), Iterations: scramIterations}
	keys, err := p.derive(plain)
	p.StoredKey, p.ServerKey = keys.StoredKey, keys.ServerKey
	return p, err
}

// ImportPassword takes the hash that Cassandra keeps for a role.
func ImportPassword(hash string) (*Password, error) {
	if cost, err := bcrypt.Cost([]byte(hash)); err != nil || cost > maxBcryptCost {
		return nil, cqlerr.Invalidf("Invalid hashed password value. Please use jBcrypt, with a cost of at most %d.", maxBcryptCost)
	}
	return &Password{Bcrypt: hash}, nil
}

func decoyPassword() *Password {
	return &Password{Salt: rand.Text(), Iterations: scramIterations, StoredKey: []byte(rand.Text()), ServerKey: []byte(rand.Text())}
}

// saltedFor returns a verifier that no password matches, with a salt that is stable for a name.
func (p *Password) saltedFor(name string) *Password {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567" // that of rand.Text
	var salt strings.Builder
	digest := sha256.Sum256([]byte(p.Salt + name))
	for _, b := range digest[:len(p.Salt)] {
		salt.WriteByte(alphabet[int(b)%len(alphabet)])
	}
	salted := *p
	salted.Salt = salt.String()
	return &salted
}

func (p *Password) factors() scram.KeyFactors {
	return scram.KeyFactors{Salt: p.Salt, Iters: p.Iterations}
}

// derive follows Postgres's clients, which use a password as it is if SASLprep refuses it.
func (p *Password) derive(plain string) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClient("", plain, "")
	if err != nil {
		if client, err = scram.SHA256.NewClientUnprepped("", plain, ""); err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	return client.GetStoredCredentialsWithError(p.factors())
}

func (p *Password) matches(plain string) bool {
	if len(plain) > maxPasswordLength {
		return false
	}
	if p.Bcrypt != "" {
		return bcrypt.CompareHashAndPassword([]byte(p.Bcrypt), []byte(plain)) == nil
	}
	keys, err := p.derive(plain)
	return err == nil && hmac.Equal(keys.StoredKey, p.StoredKey)
}
