package worker

import (
	"context"
	"slices"
)

// A Response is one item of the responses operation.
type Response struct {
	ID     string `json:"-"`
	URL    string `json:"url"`
	Status int    `json:"status"`
}

// Traffic is what watch_network records.
type Traffic struct {
	Responses Log[Response]
	Finished  Log[string]
}

// Loaded waits until the last response from url has its whole body, and returns the ID of its request.
func (traffic *Traffic) Loaded(ctx context.Context, url string) (id string, err error) {
	err = Until(ctx, func() (bool, error) {
		for _, response := range traffic.Responses.Items() {
			if response.URL == url {
				id = response.ID
			}
		}
		return slices.Contains(traffic.Finished.Items(), id), nil
	})
	return id, err
}
