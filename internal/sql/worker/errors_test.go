package worker

import (
	"testing"

	"github.com/mantodb/manto/internal/cqlerr"
)

// A view sets a row aside for an error of class 22, so nothing that may pass can be of that class.
func TestOnlyFaultsOfTheDataAreOfItsClass(t *testing.T) {
	for message, want := range map[string]string{
		"": internalError,
		"Invalid Input Error: " + scanFailure + "the connection was closed": "58000",
		"TransactionContext Error: Conflict on update":                      "40001",
		"Invalid Input Error: Malformed JSON":                               "22000",
	} {
		if got := cqlerr.From(translate(message)).State(); got != want {
			t.Errorf("%q has state %s, and not %s", message, got, want)
		}
	}
}
