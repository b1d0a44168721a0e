package consensus

import (
	"context"
	"errors"
	"sync"

	"github.com/coordd/coordd/internal/jute"
)

// An Answer is what one member gave as its Config.Report, or why it gave none.
type Answer struct {
	MemberStatus
	Report []byte
	Err    error
}

// Survey asks each of Members at once, this one included. It needs no leader,
// and gives up on a member that is silent for a second.
func (n *Node) Survey(ctx context.Context) []Answer {
	members := n.Members()
	answers := make([]Answer, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		answers[i].MemberStatus = m
		calls.Go(func() { answers[i].Report, answers[i].Err = n.askForReport(ctx, m.Number) })
	}
	calls.Wait()
	return answers
}

func (n *Node) askForReport(ctx context.Context, number int64) (report []byte, err error) {
	if number == n.Number() {
		return n.cfg.Report(), nil
	}
	claims := n.seats().numbered(number)
	if len(claims) == 0 {
		return nil, errors.New("it has just been removed")
	}
	// Of a wiped member's two seats, the later is the true one.
	l, err := n.dial(ctx, claims[len(claims)-1].id)
	if err != nil {
		return nil, err
	}
	defer l.close()
	err = l.call(callTimeout, func(c *jute.Codec) { codeCopy(c, &report) }, kindReport.with(func(*jute.Codec) {}))
	return report, err
}

func (in *inbound) serveReport() error {
	report := in.node.cfg.Report()
	return in.link.send(callTimeout, func(c *jute.Codec) { jute.Bytes(c, &report) })
}

// Number returns this member's number.
func (n *Node) Number() int64 { return numberOf(n.identity().ID) }

// Progress is how far a member has come in Raft's terms and log.
type Progress struct{ Term, Logged, Committed, Applied uint64 }

// Progress returns zeros until the member has joined an ensemble.
func (n *Node) Progress() Progress {
	r := n.raft.Load()
	if r == nil {
		return Progress{}
	}
	return Progress{r.CurrentTerm(), r.LastIndex(), r.CommitIndex(), n.applied()}
}
