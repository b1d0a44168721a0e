package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// leaderPatience is how long an operator's change waits for an election.
const leaderPatience = 3 * time.Second

// OperatorSecret returns what authorises an operator to the member that runs
// with cfg: its cluster secret, or else the one in its data directory.
func OperatorSecret(cfg Config) (string, error) {
	if cfg.ClusterSecret != "" {
		return cfg.ClusterSecret, nil
	}
	secret, err := os.ReadFile(filepath.Join(cfg.withDefaults().DataDir, "local.secret"))
	if err == nil && len(secret) < MinSecretLength {
		err = errors.New("local.secret is too short to be a secret")
	}
	return strings.TrimSpace(string(secret)), err
}

// An operatorKey is derived once, since that is slow and anyone can ask.
type operatorKey struct {
	once   sync.Once
	config *tls.Config
	err    error
}

func (k *operatorKey) get(cfg Config) (*tls.Config, error) {
	k.once.Do(func() {
		var secret string
		if secret, k.err = OperatorSecret(cfg); k.err == nil {
			k.config, k.err = operator.TLS(secret)
		}
	})
	return k.config, k.err
}

// A gate lets an operator authenticate as a client would.
type gate struct{ *conn }

func (g gate) SecretTLS() (*tls.Config, error) {
	config, err := g.server.operatorKey.get(g.server.cfg)
	if err != nil {
		return nil, fmt.Errorf("read the secret: %w", err)
	}
	return config, nil
}

func (g gate) Authenticate(opcode wire.Opcode, frame []byte) (token []byte, ok bool) {
	if opcode == wire.OpAuth {
		return nil, g.authenticate(frame)
	}
	token, refusal := g.stepSASL(frame)
	return token, refusal == wire.OK && g.server.cfg.SASL != nil
}

// Superuser is not satisfied by SkipACL, which would let anybody in.
func (g gate) Superuser() bool { return g.admitted && g.identity.Load().superuser }

// operatorName is for the logs, once the gate has let the client in.
func (c *conn) operatorName() string {
	if who := c.identity.Load(); who.superuser {
		return usersForLog(&who.Caller)
	}
	return "operator"
}

// serveStatus answers a client that could learn as much from /zookeeper/config
// and each member's srvr. It always returns an error, which ends the connection.
func (c *conn) serveStatus() error {
	r := c.server.replica
	r.mu.RLock()
	_, denied := r.machine.Tree.Access(znode.ConfigPath, &c.identity.Load().Caller, znode.PermRead)
	r.mu.RUnlock()
	return errors.Join(errAnswered, operator.ServeStatus(c.socket, func() operator.Reply {
		if !c.admitted || denied != nil {
			return operator.Reply{Refused: true}
		}
		return operator.Reply{Ensemble: monitor{c.server}.Ensemble()}
	}))
}

// serveMembers answers the superuser, or a client that has the secret. It always
// returns an error, which ends the connection.
func (c *conn) serveMembers() error {
	stream, err := operator.Accept(c.socket, gate{c})
	if err != nil {
		c.server.warnOfClient(c.socket, "refused an operator's request", slog.Any("error", err))
		return err
	}
	return errors.Join(errAnswered, operator.ServeMembers(stream, func(request operator.Request) operator.Reply {
		if request.Change != nil {
			if err := c.changeForOperator(*request.Change); err != nil {
				return operator.Reply{Failure: err.Error(), Refused: errors.Is(err, consensus.ErrChangeRefused)}
			}
		}
		return operator.Reply{Ensemble: monitor{c.server}.Ensemble()}
	}))
}

func (c *conn) changeForOperator(change operator.Change) (err error) {
	s, member := c.server, serverline.Member{ID: change.ID, Address: change.Address, Observer: change.Observer}
	if s.awaitLeader() {
		err = s.changeMember(memberChange{member, true, change.Remove})
	} else {
		err = fmt.Errorf("%w: member %d has no leader; see `coordd status`", consensus.ErrChangeRefused, s.node.Number())
	}
	result := "success"
	if errors.Is(err, consensus.ErrChangeRefused) {
		result = "failure"
	} else if err != nil {
		result = "unknown"
	}
	what := []any{"joining", member.String()}
	if change.Remove {
		what = []any{"leaving", change.ID}
	}
	what = append(what, "user", c.operatorName(), "ip", addrPort(c.socket.RemoteAddr()).Addr().String(), "result", result)
	s.log.Info("an operator asked to change the members", what...)
	if s.cfg.Audit != nil {
		s.cfg.Audit.With("operation", "reconfig").Info("audit", what...)
	}
	return err
}

func (s *Server) awaitLeader() bool {
	deadline := now().Add(leaderPatience)
	for at := range s.ticks() {
		if found := s.node.Role() != consensus.Unavailable; found || at > deadline {
			return found
		}
	}
	return false
}
