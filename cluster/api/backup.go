package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space/client"
)

const backupPath, backupMediaType = "/v1/backup", "application/octet-stream"

func streamBackup(ctx context.Context, node Node) (*huma.StreamResponse, error) {
	by, err := administrator(ctx)
	if err != nil {
		return nil, refuse(err)
	}
	save, err := node.Backup(ctx, by)
	if err != nil {
		return nil, refuse(err)
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		ctx.SetHeader("Content-Type", backupMediaType)
		if save(ctx.BodyWriter()) != nil {
			panic(http.ErrAbortHandler) // so that the response does not look complete
		}
	}}, nil
}

// OpenBackup starts to download a backup from the first node in a URL. See
// cluster.SaveBackup.
func OpenBackup(ctx context.Context, url client.URL) (io.ReadCloser, error) {
	response, err := send(ctx, url, http.MethodGet, backupPath, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
