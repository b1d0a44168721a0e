package state

import (
	"iter"
	"net/netip"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// Behaviour numbers the rules by which commands are applied. Members that
// applied one entry by different rules would diverge, so any change to a
// command's layout or result needs a new number. A member stops at an entry
// with a number above its own, so a build must go on proposing by the old rules
// until the log says that every member has the new ones.
const Behaviour = 1

// A Kind says what a Command does.
type Kind uint8

const (
	// Requests renews a session and carries out any number of its requests.
	Requests Kind = iota + 1
	// Open starts a session.
	Open
	// Resume moves a session to a new connection.
	Resume
	// Expire ends a session whose lease has lapsed.
	Expire
	// Sweep removes an emptied container or an expired TTL node.
	Sweep
	// Configure publishes the list of members.
	Configure
	// Checkpoint changes nothing. It marks where members compare their states.
	Checkpoint
)

// AnyTerm, which no leader has, makes an Expire unconditional.
const AnyTerm = 0

// A Command is what members replicate. It carries everything that its result
// depends on, the proposing member's settings included.
type Command struct {
	Kind    Kind
	Session session.ID
	// Conn is the connection that awaits the outcome.
	Conn session.ConnID

	// Requests.
	Caller       znode.Caller
	DisableTTL   bool
	EnforceQuota bool
	// MaxTreeBytes, unless zero, is the size past which a write may not grow the tree.
	MaxTreeBytes int64
	Frames       []byte // as the client sent them, each with its length

	// Open and Resume.
	Password     session.PasswordHash
	Timeout      time.Duration
	LastZxidSeen znode.Zxid
	// MaxSessions, unless zero, is the number of sessions at which an Open is refused.
	MaxSessions int64
	// PreviousOwner voids a Resume that another has overtaken, so that a
	// handshake its client has long given up on cannot take the session back.
	PreviousOwner session.ConnID

	// Expire is void if the session has been renewed since Renewals, or if
	// the leader of Term, whose clock decided it, is not the one to log it.
	Renewals, Term uint64

	// Sweep.
	Path string

	// Configure: the members' lines in /zookeeper/config, each with its newline.
	// It is void unless Version is the zxid of the node's last change.
	Members string
	Version znode.Zxid

	// Round tells one Checkpoint from another.
	Round int64
}

// Append appends the command's encoding to buf.
func (cmd *Command) Append(buf []byte) []byte {
	c := jute.Encoder(buf)
	cmd.code(&c)
	return c.Buffer()
}

func (cmd *Command) code(c *jute.Codec) {
	jute.Byte(c, &cmd.Kind)
	jute.Long(c, &cmd.Session)
	jute.Long(c, &cmd.Conn)
	switch cmd.Kind {
	case Requests:
		codeCaller(c, &cmd.Caller)
		jute.Bool(c, &cmd.DisableTTL)
		jute.Bool(c, &cmd.EnforceQuota)
		jute.Long(c, &cmd.MaxTreeBytes)
		jute.Bytes(c, &cmd.Frames)
	case Open, Resume:
		jute.Fixed(c, cmd.Password[:])
		jute.Long(c, &cmd.Timeout)
		jute.Long(c, &cmd.LastZxidSeen)
		jute.Long(c, &cmd.MaxSessions)
		jute.Long(c, &cmd.PreviousOwner)
	case Expire:
		jute.Long(c, &cmd.Renewals)
		jute.Long(c, &cmd.Term)
	case Sweep:
		jute.String(c, &cmd.Path)
	case Configure:
		jute.String(c, &cmd.Members)
		jute.Long(c, &cmd.Version)
	case Checkpoint:
		jute.Long(c, &cmd.Round)
	default:
		c.Fail()
	}
}

func codeCaller(c *jute.Codec, caller *znode.Caller) {
	addr := caller.Addr.As16()
	jute.Fixed(c, addr[:])
	if c.Decoding() {
		caller.Addr = netip.AddrFrom16(addr).Unmap()
	}
	wire.CodeIdentities(c, &caller.Identities)
	jute.Bool(c, &caller.Super)
	jute.Bool(c, &caller.MayNameSASL)
	jute.Bool(c, &caller.MayNameX509)
}

// commands yields the commands in a batch, each decoded into cmd. It stops at
// the first that is malformed, as every member will.
func commands(batch []byte, cmd *Command) iter.Seq[*Command] {
	return func(yield func(*Command) bool) {
		for c := jute.Decoder(batch); len(c.Buffer()) > 0; {
			if cmd.code(&c); c.Err() != nil || !yield(cmd) {
				return
			}
		}
	}
}
