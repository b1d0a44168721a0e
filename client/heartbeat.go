package client

import (
	"context"
	"time"

	"github.com/coordd/coordd/internal/wire"
)

// quorumWrite is a write that changes nothing. Even on ZooKeeper its answer
// shows that a quorum follows the server's leader, that the session was alive
// there, and that the server has caught up. Neither a ping nor a sync does. The
// check may fail for want of permission, which shows just as much.
func quorumWrite() *wire.Request {
	return &wire.Request{Op: wire.Op{Opcode: wire.OpMulti}, Ops: []wire.Op{{Opcode: wire.OpCheck, Path: "/", Version: AnyVersion}}}
}

// confirmSession starts the lease from the handshake, unless that resumed the
// session on ZooKeeper, whose member may have answered by itself. There a quorum
// write goes first. Reads behind it also see every write that the last connection
// left unanswered and that will ever take effect.
func (cn *conn) confirmSession(resumed bool) {
	c := cn.client
	if !resumed || cn.offers.pingLease {
		c.lease.extend(cn.opened, cn.timeout)
		return
	}
	send(c.life, cn, quorumWrite(), func(call *call, reply *wire.Reply) (struct{}, error) {
		if reply.Code == wire.OK {
			c.lease.extend(cn.opened, cn.timeout)
		}
		return noResult(call, reply)
	})
}

// keepAlive sends a heartbeat a quarter of the timeout after the last was
// answered, however busy the connection is, and extends the lease by the answers.
//
// coordd answers a ping only once the renewal is committed. ZooKeeper's member
// answers by itself, and passes the news on when its leader next asks, which is
// every half tick: a quarter of the shortest timeout that it grants by default.
// So there a heartbeat can vouch only for the one before, and takes two quorum
// writes in turn. The first is committed behind the leader's question, and the
// second reaches the leader behind the member's answer.
func (cn *conn) keepAlive(ctx context.Context) {
	c, interval := cn.client, cn.timeout/4
	reported, lastSent := cn.opened, cn.opened
	answered := func(request *wire.Request) bool {
		c.mu.Lock()
		answer := send(ctx, cn, request, noResult)
		c.mu.Unlock()
		_, err := answer.Wait()
		return err == nil
	}
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for {
		due := false
		select {
		case <-timer.C:
			due, reported = true, lastSent
		case <-c.lease.wanted:
		case <-ctx.Done():
			return
		}
		sent, byWrites := time.Now(), !cn.offers.pingLease && c.lease.inUse()
		if cn.hurried.Store(byWrites); !byWrites {
			if answered(&wire.Request{Op: wire.Op{Opcode: wire.OpPing}}) && cn.offers.pingLease {
				c.lease.extend(sent, cn.timeout)
			}
		} else if first := answered(quorumWrite()); first && answered(quorumWrite()) {
			c.lease.extend(reported, cn.timeout)
		}
		if due {
			lastSent = sent
			timer.Reset(interval)
		}
	}
}
