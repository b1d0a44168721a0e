package client_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/test/ensemble"
	. "github.com/coordd/coordd/test/rig"
	"github.com/coordd/coordd/znode"
)

var short = client.WithSessionTimeout(ShortTimeout)

func disconnect(r *Rig, c *client.Client, link *Link) {
	link.Cut()
	r.Until("the client is disconnected", func() bool { return c.State() == client.Disconnected })
}

func lostWriteHasUnknownOutcome(r *Rig) {
	c, link := r.Connect()
	for fate, applied := range map[Fate]bool{LoseReply: true, LoseRequest: false} {
		link.Strike(fate, wire.OpCreate2)
		r.Is(Err(c.Create(r.Ctx, "/a", nil)), client.ErrOutcomeUnknown, client.ErrConnectionLost)
		Equal(r, Must(c.Exists(r.Ctx, "/a"))(r), applied)
		Equal(r, c.Delete(r.Ctx, "/a", 0) == nil, applied)
	}
	Equal(r, len(link.Requests(wire.OpCreate2)), 2)
}

func lostReadsAreSentAgain(r *Rig) {
	c, link := r.Connect()
	held := link.Strike(HoldReply, wire.OpGetData)
	before := c.GetAsync(r.Ctx, "/")
	write := c.SetAsync(r.Ctx, "/", nil, 0)
	after := c.GetAsync(r.Ctx, "/")
	Receive(r, held)
	r.Until("all are sent", func() bool { return len(link.Requests(wire.OpGetData)) == 2 })
	link.Drop()

	// Sent again, the first could see the write.
	r.Is(Err(before.Wait()), client.ErrConnectionLost)
	Equal(r, errors.Is(Err(before.Wait()), client.ErrOutcomeUnknown), false)
	r.Is(Err(write.Wait()), client.ErrOutcomeUnknown)
	r.OK(Err(after.Wait()))
}

func cancelledCalls(r *Rig) {
	c, link := r.Connect()
	ctx, cancel := context.WithCancel(r.Ctx)
	held := link.Strike(HoldReply, wire.OpCreate2)
	sent := c.CreateAsync(ctx, "/sent", nil)
	Receive(r, held)
	cancel()
	Receive(r, sent.Done())
	r.Is(Err(sent.Wait()), client.ErrOutcomeUnknown, context.Canceled)
	link.Mend()

	disconnect(r, c, link)
	ctx, cancel = context.WithTimeout(r.Ctx, 10*time.Millisecond)
	defer cancel()
	c.CreateAsync(ctx, "/never-waited-for", nil)
	err := Err(c.Create(ctx, "/unsent", nil))
	r.Is(err, context.DeadlineExceeded)
	Equal(r, errors.Is(err, client.ErrOutcomeUnknown), false)
	link.Mend()
	Equal(r, Must(c.Children(r.Ctx, "/"))(r), []string{"sent"})
}

func credentialsAreResent(r *Rig) {
	creator := client.ACL{Perms: znode.PermAll, Identity: client.Identity{Scheme: znode.SchemeAuth}}
	owner, link := r.Connect(client.WithDigest("alice", "secret"), client.WithDefaultACL(creator))
	r.OK(Err(owner.CreateWithParents(r.Ctx, "/private/a", nil)))
	link.Drop()
	r.OK(Err(owner.Get(r.Ctx, "/private/a")))

	other, link := r.Connect()
	r.Is(Err(other.Get(r.Ctx, "/private", client.Linearizable)), client.ErrNoAuth)
	// ZooKeeper answers the auth ahead of this write.
	write := other.SetAsync(r.Ctx, "/", nil, client.AnyVersion)
	r.OK(other.AddAuth(r.Ctx, "digest", []byte("alice:secret")))
	r.OK(Err(write.Wait()))
	link.Drop()
	r.OK(Err(other.Get(r.Ctx, "/private")))
}

func refusedCredentialsEndTheSession(r *Rig) {
	c := r.Client()
	r.Is(c.AddAuth(r.Ctx, "no-such-scheme", []byte("x")), client.ErrAuthFailed)
	Equal(r, slices.Contains(slices.Collect(c.States(r.Ctx)), client.AuthFailed), true)
	r.Is(Err(c.Get(r.Ctx, "/")), client.ErrAuthFailed)
}

func statesAreNeverDropped(r *Rig) {
	c, link := r.Connect()
	states, want := c.States(r.Ctx), []client.State{client.Connected}
	for range 5 {
		link.Drop()
		r.OK(c.Sync(r.Ctx))
		want = append(want, client.Disconnected, client.Connected)
	}
	r.Expire(link)
	Receive(r, c.Done())
	Equal(r, slices.Collect(states), append(want, client.Disconnected, client.Expired))
	r.Is(Err(c.Get(r.Ctx, "/")), client.ErrSessionExpired)
	r.OK(c.Close())
}

func expiryWithoutAServer(r *Rig) {
	c, link := r.Connect(short)
	disconnect(r, c, link)
	err := Err(c.Set(r.Ctx, "/", nil, 0))
	r.Is(err, client.ErrSessionExpired, client.ErrUnreachable)
	Equal(r, errors.Is(err, client.ErrOutcomeUnknown), false)
	r.Is(c.Err(), client.ErrSessionExpired)
}

func runCarriesOnWithANewSession(r *Rig) {
	link, sessions, result := new(Link), make(chan session.ID), make(chan error)
	ctx, cancel := context.WithCancel(r.Ctx)
	defer cancel()
	go func() {
		result <- client.Run(ctx, r.ConnectString()+r.Root, func(ctx context.Context, c *client.Client) error {
			if _, err := c.Create(ctx, "/me", nil, client.Ephemeral); err != nil {
				return err
			}
			sessions <- c.SessionID()
			<-ctx.Done()
			return context.Cause(ctx)
		}, client.WithDialer(link.Dial))
	}()
	first := Receive(r, sessions)
	r.Expire(link)
	second, observer := Receive(r, sessions), r.Client()
	Equal(r, first == second, false)
	Equal(r, Must(observer.Stat(r.Ctx, "/me", client.Linearizable))(r).EphemeralOwner, second)
	cancel()
	r.Is(Receive(r, result), context.Canceled)
	Equal(r, Must(observer.Exists(r.Ctx, "/me", client.Linearizable))(r), false)
}

func deadHostsAreSkipped(r *Rig) {
	var mu sync.Mutex
	var sockets []net.Conn
	moving := r.Members[0].Addr
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		switch address {
		case "unknown:2181":
			return nil, errors.New("no such host")
		case "black-hole:2181":
			<-ctx.Done()
			return nil, ctx.Err()
		}
		mu.Lock()
		defer mu.Unlock()
		socket, err := DialDirect(ctx, moving)
		sockets = append(sockets, socket)
		return socket, err
	}
	c, _ := r.ConnectTo("unknown, black-hole ,moving:7"+r.Root, client.WithDialer(dial), client.WithSessionTimeout(6*time.Second))
	r.OK(Err(c.Create(r.Ctx, "/e", nil, client.Ephemeral)))

	mu.Lock()
	moving = r.Members[1].Addr
	r.OK(sockets[len(sockets)-1].Close())
	mu.Unlock()
	r.OK(Err(c.Get(r.Ctx, "/e")))
	Equal(r, c.Server(), "moving:7")
	mu.Lock()
	defer mu.Unlock()
	Equal(r, sockets[len(sockets)-1].RemoteAddr().String(), moving)
}

func closeRemovesEphemerals(r *Rig) {
	c, link := r.Connect()
	lease, cancel, err := c.Lease(r.Ctx)
	r.OK(err)
	defer cancel(nil)
	pending := c.CreateAsync(r.Ctx, "/e", nil, client.Ephemeral)
	link.Strike(LoseRequest, wire.OpCloseSession)
	r.OK(Err(pending.Wait()))
	r.OK(c.Close())
	r.OK(c.Close())
	r.Is(context.Cause(lease), client.ErrClosed)
	r.Is(Err(c.Get(r.Ctx, "/")), client.ErrClosed)
	Equal(r, c.State(), client.Closed)
	Equal(r, Must(r.Client().Exists(r.Ctx, "/e", client.Linearizable))(r), false)
}

func leaseOutlastsTheTimeout(r *Rig) {
	c, link := r.Connect(client.WithSessionTimeout(2 * ShortTimeout))
	lease, cancel, err := c.Lease(r.Ctx)
	r.OK(err)
	defer cancel(nil)
	link.Drop()
	// The connection is never idle, and only reads.
	for end := time.Now().Add(c.SessionTimeout() * 5 / 4); time.Now().Before(end); time.Sleep(time.Millisecond) {
		r.OK(Err(c.Get(r.Ctx, "/")))
	}
	r.OK(context.Cause(lease))
}

func leaseLapsesBeforeExpiry(r *Rig) {
	c, link := r.Connect(short)
	r.OK(Err(c.Create(r.Ctx, "/e", nil, client.Ephemeral)))
	lease, cancel, err := c.Lease(r.Ctx)
	r.OK(err)
	defer cancel(nil)
	_, gone, err := r.Client().GetWatch(r.Ctx, "/e", client.Linearizable)
	r.OK(err)
	first := c.SafeUntil()
	r.Until("the lease is extended", func() bool { return c.SafeUntil().After(first) })
	disconnect(r, c, link)
	safeUntil := c.SafeUntil()

	Equal(r, Receive(r, gone).Type, client.Deleted)
	Equal(r, time.Now().After(safeUntil), true)
	r.Is(context.Cause(lease), client.ErrLeaseLapsed)
}

func silentServerIsLeft(r *Rig) {
	c, link := r.Connect(client.WithSessionTimeout(3 * ShortTimeout))
	lease, cancel, err := c.Lease(r.Ctx)
	r.OK(err)
	defer cancel(nil)
	first := c.SafeUntil()
	r.Until("the lease is extended", func() bool { return c.SafeUntil().After(first) })
	link.Strike(HoldReply, wire.OpGetData)
	r.OK(Err(c.Get(r.Ctx, "/")))
	r.OK(context.Cause(lease))
	Equal(r, len(link.Requests(wire.OpGetData)), 2)
}

func memberOf(r *Rig, c *client.Client) *ensemble.Member {
	return r.Members[slices.Index(r.Addrs(), c.Server())]
}

func sessionSurvivesItsServer(r *Rig) {
	c := r.Client()
	r.OK(Err(c.Create(r.Ctx, "/e", nil, client.Ephemeral)))
	_, changed, err := c.GetWatch(r.Ctx, "/")
	r.OK(err)
	memberOf(r, c).Kill()
	r.WaitServing()
	Equal(r, Must(c.Get(r.Ctx, "/e"))(r).EphemeralOwner, c.SessionID())
	r.OK(Err(r.Client().Set(r.Ctx, "/", nil, 0)))
	Equal(r, Receive(r, changed).Type, client.DataChanged)
}

// ZooKeeper's leader goes on answering pings here.
func quorumIsLost(r *Rig) {
	followers := r.Followers()
	c, _ := r.ConnectTo(r.Leader().Addr+r.Root, short)
	lease, cancel, err := c.Lease(r.Ctx)
	r.OK(err)
	defer cancel(nil)
	for _, m := range followers {
		m.Pause()
		defer m.Resume()
	}
	lost := time.Now()

	ctx, stop := context.WithTimeout(r.Ctx, 50*time.Millisecond)
	defer stop()
	r.Is(Err(c.Set(ctx, "/", nil, 0)), context.DeadlineExceeded)
	r.Is(Err(c.Get(ctx, "/", client.Linearizable)), context.DeadlineExceeded)
	Receive(r, lease.Done())
	r.Is(context.Cause(lease), client.ErrLeaseLapsed)
	Equal(r, c.SafeUntil().Before(lost.Add(c.SessionTimeout())), true)
}

func serversComeBackWiped(r *Rig) {
	ctx, cancel := context.WithCancel(r.Ctx)
	defer cancel()
	roots, result := make(chan string), make(chan error)
	go func() {
		result <- client.Run(ctx, r.ConnectString(), func(ctx context.Context, c *client.Client) error {
			names, err := c.Children(ctx, "/", client.Linearizable)
			if err != nil {
				return err
			}
			roots <- strings.Join(names, " ")
			<-ctx.Done()
			return nil
		}, short)
	}()
	Equal(r, strings.Contains(Receive(r, roots), r.Root[1:]), true)
	r.Kill()
	for _, m := range r.Members {
		m.Wipe()
	}
	r.Start()
	Equal(r, strings.Contains(Receive(r, roots), r.Root[1:]), false)
	cancel()
	r.OK(Receive(r, result))
}

func membersAreListedAndRemoved(r *Rig) {
	leaving := r.Followers()[0]
	c, _ := r.ConnectTo(r.Leader().Addr + r.Root)
	Equal(r, len(Must(c.Ensemble(r.Ctx, client.Linearizable))(r).Servers), 3)
	change := client.Reconfiguration{Remove: []int64{int64(leaving.ID)}}
	r.Is(Err(c.Reconfigure(r.Ctx, change)), client.ErrNoAuth)
	r.OK(c.AddAuth(r.Ctx, "digest", []byte("super:"+SuperPassword)))
	r.Is(Err(c.Reconfigure(r.Ctx, client.Reconfiguration{Remove: change.Remove, IfVersion: 1 << 50})), client.ErrBadVersion)

	after := Must(c.Reconfigure(r.Ctx, change))(r)
	Equal(r, len(after.Servers), 2)
	Equal(r, after.Version > 0 && !strings.Contains(strings.Join(after.Servers, " "), leaving.PeerAddr), true)
	leaving.Kill()
}

func runDoesNotRepeatFinishedWork(r *Rig) {
	link, runs := new(Link), 0
	var last *client.Client
	r.OK(client.Run(r.Ctx, r.ConnectString(), func(_ context.Context, c *client.Client) error {
		if runs, last = runs+1, c; runs == 1 {
			link.Strike(LoseReply, wire.OpCloseSession)
		}
		return nil
	}, client.WithDialer(link.Dial)))
	Equal(r, runs, 1)
	Equal(r, last.State(), client.Closed)
}

func runStartsOverAfterALapse(r *Rig) {
	link, runs := new(Link), 0
	r.OK(client.Run(r.Ctx, r.ConnectString(), func(ctx context.Context, c *client.Client) error {
		lease, cancel, err := c.Lease(ctx)
		if runs++; err != nil || runs == 2 {
			return err
		}
		defer cancel(nil)
		defer link.Mend()
		disconnect(r, c, link)
		r.Is(Err(c.Get(lease, "/")), context.Canceled)
		return lease.Err()
	}, client.WithDialer(link.Dial), short))
	Equal(r, runs, 2)
}
