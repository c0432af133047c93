package cluster

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/server"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// drainTime is how long HTTP requests get to finish, and then to be cancelled.
const drainTime = time.Second

// serve starts to answer clients and HTTP, and connects the node's own client.
func (n *Node) serve() {
	clients := server.Clients{Replica: n.replica, Identity: n.identity}
	n.spawn(func(ctx context.Context) { clients.Serve(ctx, n.port.Channel(server.Client)) })

	n.system = n.connect()
	n.onClose(func() error {
		n.system.Close()
		return nil
	})

	requests, cancelRequests := context.WithCancel(context.Background())
	web := &http.Server{
		Handler: n.handler(), BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
		ErrorLog: slog.NewLogLogger(n.config.Log.Handler(), slog.LevelWarn),
	}
	n.spawn(func(context.Context) { _ = web.Serve(n.port.Channel(server.HTTP)) }) // it returns only when closed
	n.onClose(func() error {
		defer time.AfterFunc(drainTime, cancelRequests).Stop()
		defer cancelRequests()
		ctx, cancel := context.WithTimeout(context.Background(), 2*drainTime)
		defer cancel()
		_ = web.Shutdown(ctx) // what is left is cut off
		return web.Close()
	})
}

// connect returns a client with every right that reaches this node without
// leaving the process, and the leader from there.
func (n *Node) connect() *client.Client {
	// DialNode checks the authority. Knowing that, the client learns the members
	// from any of them, and so finds the leader even once this node is removed.
	url := client.URL{Token: n.identity.NodeToken(), Addresses: []string{n.config.Advertise}, CA: n.identity.Fingerprint()}
	return client.New(client.Config{URL: url, Connect: func(ctx context.Context, address string) (net.Conn, error) {
		if address == n.config.Advertise {
			return n.port.Local(), nil
		}
		return n.port.DialNode(ctx, "", address)
	}})
}
