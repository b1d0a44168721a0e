package faults_test

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/faults/history"
)

// A resource is something that only one may hold.
type resource struct {
	name    string
	acquire func(context.Context, *client.Client) (*recipes.Grant, error)
}

var resources = []resource{
	{"lock", func(ctx context.Context, c *client.Client) (*recipes.Grant, error) {
		return recipes.NewLock(c, "/lock").Lock(ctx)
	}},
	{"election", func(ctx context.Context, c *client.Client) (*recipes.Grant, error) {
		leadership, err := recipes.NewElection(c, "/election").Campaign(ctx, nil)
		if err != nil {
			return nil, err
		}
		return leadership.Grant, nil
	}},
}

const holdersPerResource = 3

// A holder contends for a resource with the Go client, in one short session
// after another.
type holder struct {
	*workload
	resource
	random *rand.Rand
	// gag is locked to hold up all that the client sends.
	gag sync.RWMutex
}

type gaggedConn struct {
	net.Conn
	gag *sync.RWMutex
}

func (c gaggedConn) Write(p []byte) (int, error) {
	c.gag.RLock()
	defer c.gag.RUnlock()
	return c.Conn.Write(p)
}

func (h *holder) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return gaggedConn{conn, &h.gag}, nil
}

func (h *holder) run() {
	for ; h.ctx.Err() == nil; h.sleep(50 * time.Millisecond) {
		var addresses []string
		for _, target := range h.targets {
			addresses = append(addresses, target.Address)
		}
		// One that cannot move loses its grant whenever its member is cut off.
		connectString := pick(h.random, strings.Join(addresses, ","), pick(h.random, addresses...))
		if c, err := client.Connect(h.ctx, connectString, client.WithSessionTimeout(time.Second), client.WithDialer(h.dial)); err == nil {
			for h.ctx.Err() == nil && c.Err() == nil {
				h.takeTurn(c)
			}
			_ = c.Close() // Otherwise the session expires.
		}
	}
}

func (h *holder) takeTurn(c *client.Client) {
	grant, err := h.acquire(h.ctx, c)
	if err != nil {
		h.sleep(20 * time.Millisecond)
		return
	}
	tenure := history.Grant{Resource: h.name, Token: int64(grant.Token()), From: h.history.Now()}
	end := tenure.From + time.Duration(pick(h.random, 20, 20, 200, 600))*time.Millisecond
	working, stop := context.WithCancel(h.ctx)
	h.running.Go(func() { h.work(working, c, grant) })
	if h.random.IntN(10) == 0 {
		// It goes unheard until its session has expired or nearly so, and holds on.
		silence := time.Duration(800+h.random.IntN(700)) * time.Millisecond
		h.gag.Lock()
		time.AfterFunc(silence, h.gag.Unlock)
		end = tenure.From + silence
	}
	// The clock is read first, so the grant was still live at that time.
	for now := tenure.From; grant.Context().Err() == nil && tenure.Until < end && h.ctx.Err() == nil; now = h.history.Now() {
		tenure.Until = now
		h.sleep(10 * time.Millisecond)
	}
	stop()
	if tenure.Until != 0 {
		h.history.AddGrant(tenure)
		h.granted.Add(1)
	}
	_ = grant.Release(h.ctx) // A lost grant is what the faults are for.
}

// work writes under the grant's guard. A write may arrive long after the grant has gone.
func (h *holder) work(ctx context.Context, c *client.Client, grant *recipes.Grant) {
	for ; ctx.Err() == nil; h.sleep(100 * time.Millisecond) {
		var tx client.Txn
		grant.Guard(&tx)
		tx.Create(history.Fenced+"/"+h.name+"-", strconv.AppendInt(nil, int64(grant.Token()), 10), client.Sequential)
		_ = c.Commit(ctx, &tx) // The final tree says which were applied.
	}
}
