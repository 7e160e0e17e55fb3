package httpapi

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/schema"
)

// ServeActivity adds the routes that list and cancel the node's statements. A role sees its own; a superuser sees all.
func (a *API) ServeActivity(tracker *activity.Tracker) {
	hidden := func(r *http.Request, shape activity.Shape) bool {
		return shape.Role != Role(r) && !a.Allowed(r, schema.Access{Permission: schema.Superuser})
	}
	running := func(r *http.Request) []*activity.Run {
		return slices.DeleteFunc(tracker.Running(), func(run *activity.Run) bool { return hidden(r, run.Shape) })
	}
	a.HandleJSON("GET /api/queries/running", Users, func(r *http.Request) (any, error) {
		return append([]*activity.Run{}, running(r)...), nil
	})
	a.HandleJSON("GET /api/queries/slow", Users, func(r *http.Request) (any, error) {
		return slices.DeleteFunc(append([]activity.Slow{}, tracker.Slow()...), func(s activity.Slow) bool { return hidden(r, s.Shape) }), nil
	})
	a.HandleJSON("DELETE /api/queries/running/{id}", Users, func(r *http.Request) (any, error) {
		for _, run := range running(r) {
			if strconv.FormatInt(run.ID, 10) == r.PathValue("id") {
				run.Cancel(Role(r))
				return run, nil
			}
		}
		return nil, cqlerr.Invalidf("No query %s of yours is running on this node", r.PathValue("id"))
	})
}
