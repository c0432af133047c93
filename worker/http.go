package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tuplegrid/tuplegrid/space"
)

// CheckURL refuses what an http action cannot post to, without quoting it.
func CheckURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return errors.New("http needs a URL that starts with http:// or https://")
	}
	return nil
}

// An endpoint is where an http action posts. It follows no redirect, which
// would turn the POST into a GET or hand the headers to another server.
type endpoint struct {
	model     *http.Request
	transport *http.Transport
	secrets   *secrets
}

func newEndpoint(a *Action, secrets *secrets) (*endpoint, error) {
	address := strings.TrimSpace(a.HTTP)
	if err := CheckURL(address); err != nil {
		return nil, err
	}
	model, err := http.NewRequest(http.MethodPost, address, nil)
	if err != nil {
		return nil, err
	}
	model.Header.Set("Content-Type", "application/json")
	model.Header.Set("User-Agent", "tuplegrid")
	if user := model.URL.User; user != nil {
		password, _ := user.Password()
		model.SetBasicAuth(user.Username(), password)
		secrets.add(strings.TrimPrefix(model.Header.Get("Authorization"), "Basic ")) // the server may quote it
	}
	for name, value := range a.Headers {
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
		model.Header.Set(name, value)
	}
	if host := model.Header.Get("Host"); host != "" {
		model.Host = host
	}
	return &endpoint{model, &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 90 * time.Second, ForceAttemptHTTP2: true}, secrets}, nil
}

// post is the endpoint's Handler.
func (e *endpoint) post(ctx context.Context, job *Job) (space.Fields, error) {
	input := appendInput(make([]byte, 0, 2*job.Fields.Size()+128), job)
	request := e.model.Clone(ctx)
	request.Header.Set("Idempotency-Key", job.IdempotencyKey())
	// With these two, the transport sends again if a kept connection was closed.
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(input)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(input)), int64(len(input))
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return space.Fields{}, fmt.Errorf("the request failed: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxOutput+1))
	if err != nil {
		return space.Fields{}, fmt.Errorf("reading the reply: %w", err)
	}
	var answer space.Fields
	if isObject := bytes.HasPrefix(trimOutput(body), []byte("{")); isObject && len(body) > maxOutput {
		err = errTooMuchOutput
	} else if isObject {
		answer, err = parseOutput(body, e.secrets)
	}
	if response.StatusCode/100 != 2 && answer.Get("_error").IsNull() {
		return space.Fields{}, errors.New(strings.TrimSuffix("the server answered "+response.Status+": "+e.secrets.excerpt(body, maxQuote), ": "))
	} else if err != nil {
		return space.Fields{}, err
	}
	return resultOf(job, answer)
}
