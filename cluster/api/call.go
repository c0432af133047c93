package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// Call makes one request, with JSON in and out, of the first node in a URL that
// answers. It is for the operations on nodes, which the client's protocol does
// not have. A refusal has the space.Code that the node gave it.
func Call(ctx context.Context, url client.URL, method, path string, in, out any) error {
	payload, err := json.Marshal(in)
	if err != nil {
		return err
	}
	response, err := send(ctx, url, method, path, payload)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(out)
}

// send makes a request, and returns the response unless that is a refusal.
func send(ctx context.Context, url client.URL, method, path string, payload []byte) (*http.Response, error) {
	// The scheme is http because Connect has already secured the connection.
	request, err := http.NewRequestWithContext(ctx, method, "http://"+url.Addresses[0]+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+url.Token)
	request.Header.Set("Content-Type", "application/json")
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		for _, address := range url.Addresses {
			if conn, err = url.Connect(ctx, address); err == nil {
				break
			}
		}
		return conn, err
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, space.ErrUnavailable.Errorf("cannot reach %s: %v", strings.Join(url.Addresses, " or "), err)
	} else if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	refusal := problem{Detail: response.Status, Code: codeOfStatus(response.StatusCode)}
	_ = json.NewDecoder(response.Body).Decode(&refusal) // the status will do
	return nil, refusal.Code.Errorf("%s", refusal.Detail)
}
