package consensus

import (
	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// dismiss lets a member finish with its clients before it is removed. Afterwards
// it is sent no more of the log, so it could not tell them what became of their
// writes, and it may never learn why.
func (n *Node) dismiss(id raft.ServerID) {
	l, err := n.dial(n.ctx, id)
	if err == nil {
		defer l.close()
		err = l.call(2*callTimeout, new(answer).code, kindDismiss.with(func(*jute.Codec) {}))
	}
	if err != nil {
		n.log.Debug("cannot tell a member of its removal", "member", numberOf(id), "error", err)
	}
}

func (in *inbound) serveDismiss() error {
	if dismiss := in.node.cfg.Dismiss; dismiss != nil {
		dismiss()
	}
	return in.link.send(callTimeout, new(answer).code)
}
