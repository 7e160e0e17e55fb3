package httpapi

import (
	"context"
	"net/http"

	"github.com/mantodb/manto/internal/auth"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// Audience says who may use a route when authentication is on.
type Audience int

// The audiences.
const (
	Superusers Audience = iota
	Users
	Anyone
)

type roleKey struct{}

// Role returns who made a request. It is empty when authentication is off.
func Role(r *http.Request) string {
	role, _ := r.Context().Value(roleKey{}).(string)
	return role
}

// Check refuses a request whose role lacks a permission.
func (a *API) Check(r *http.Request, needs ...schema.Access) error {
	if a.auth == nil {
		return nil
	}
	return a.auth.Check(Role(r), needs...)
}

// Allowed is Check for choosing what to show: a no is not recorded as a refusal.
func (a *API) Allowed(r *http.Request, need schema.Access) bool {
	return a.auth == nil || a.auth.Rights(Role(r)).Allowed(need)
}

// inTurn subjects a route that reads tables to its role's rate and priority.
func (a *API) inTurn(answer func(*http.Request) (any, error)) func(*http.Request) (any, error) {
	if a.auth == nil {
		return answer
	}
	return func(r *http.Request) (any, error) {
		release, err := a.auth.Admit(r.Context(), Role(r), nil, false)
		if err != nil {
			return nil, err
		}
		defer release()
		return answer(r)
	}
}

func (a *API) admit(r *http.Request, audience Audience) (*http.Request, error) {
	if a.auth == nil || audience == Anyone {
		return r, nil
	}
	role, password, given := r.BasicAuth()
	if !given {
		return nil, cqlerr.New(cqlerr.BadCredentials, "Log in with a role's name and password (HTTP Basic; --user for manto's commands)")
	}
	if err := a.auth.Login(r.Context(), role, password, auth.Client{Port: "http", Address: r.RemoteAddr}); err != nil {
		return nil, err
	}
	r = r.WithContext(context.WithValue(r.Context(), roleKey{}, role))
	if audience == Superusers {
		return r, a.Check(r, schema.Access{Permission: schema.Superuser})
	}
	return r, nil
}
