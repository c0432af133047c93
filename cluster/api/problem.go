package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space"
)

const problemType = "application/problem+json"

// A problem is a refusal, as RFC 9457 has it.
type problem struct {
	Title  string     `json:"title"`
	Status int        `json:"status"`
	Code   space.Code `json:"code" enum:"invalid,too large,not found,already exists,conflict,claim lost,transaction ended,gap,full,unauthenticated,denied,unavailable"`
	Detail string     `json:"detail" doc:"The cause and, where there is one, the fix."`
}

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

var statuses = map[space.Code]int{
	space.ErrInvalid: http.StatusBadRequest, space.ErrTooLarge: http.StatusRequestEntityTooLarge, space.ErrNotFound: http.StatusNotFound,
	space.ErrExists: http.StatusConflict, space.ErrConflict: http.StatusConflict, space.ErrClaimLost: http.StatusGone,
	space.ErrTxnEnded: http.StatusGone, space.ErrGap: http.StatusGone, space.ErrFull: http.StatusInsufficientStorage,
	space.ErrUnauthenticated: http.StatusUnauthorized, space.ErrDenied: http.StatusForbidden, space.ErrUnavailable: http.StatusServiceUnavailable,
}

// StatusOf returns the HTTP status that an error stands for.
func StatusOf(err error) int { return statuses[codeOf(err)] }

func codeOf(err error) space.Code {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return space.ErrUnavailable
	}
	return space.AsError(err).Code
}

// codeOfStatus classifies a refusal that did not come from the space.
func codeOfStatus(status int) space.Code {
	for _, code := range []space.Code{space.ErrTooLarge, space.ErrNotFound, space.ErrConflict, space.ErrUnauthenticated, space.ErrDenied, space.ErrUnavailable} {
		if statuses[code] == status {
			return code
		}
	}
	return space.ErrInvalid
}

// refuse returns the problem that err stands for, for a handler to return.
func refuse(err error) *problem {
	return &problem{Title: http.StatusText(StatusOf(err)), Status: StatusOf(err), Code: codeOf(err), Detail: err.Error()}
}

// WriteProblem answers with the problem that err stands for, as Call reads it.
func WriteProblem(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(StatusOf(err))
	_ = json.NewEncoder(w).Encode(refuse(err)) // the caller has gone
}

// turnAway is WriteProblem for a middleware, whose status the metrics must see.
func turnAway(hc huma.Context, err error) {
	hc.SetHeader("Content-Type", problemType)
	hc.SetStatus(StatusOf(err))
	_ = json.NewEncoder(hc.BodyWriter()).Encode(refuse(err)) // the caller has gone
}

func errBodyTooLarge() error {
	return space.ErrTooLarge.Errorf("the request is over the limit of 16 MiB; send it in parts")
}

// restateProblem gives huma's own refusals the shape of ours. It drops the
// offending values, which may be as large as the request.
func restateProblem(_ huma.Context, _ string, v any) (any, error) {
	const mostCauses = 5
	model, ok := v.(*huma.ErrorModel)
	if !ok {
		return v, nil
	} else if model.Status == http.StatusRequestEntityTooLarge {
		return refuse(errBodyTooLarge()), nil
	}
	causes := []string{model.Detail}
	for _, cause := range model.Errors[:min(len(model.Errors), mostCauses)] {
		if cause != nil {
			causes = append(causes, strings.TrimPrefix(fmt.Sprintf("%.200s: %.200s", cause.Location, cause.Message), ": "))
		}
	}
	return &problem{Title: model.Title, Status: model.Status, Code: codeOfStatus(model.Status), Detail: strings.Join(causes, "; ")}, nil
}
