package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/coordd/coordd/znode"
)

// validate expects the defaults to be filled in.
func (c Config) validate() error {
	switch {
	case c.MinSessionTimeout < time.Millisecond || c.MaxSessionTimeout < c.MinSessionTimeout:
		return fmt.Errorf("session timeouts from %v to %v: the minimum must be at least 1ms and at most the maximum",
			c.MinSessionTimeout, c.MaxSessionTimeout)
	case c.MaxRequestBytes < 0 || c.MaxRequestBytes > RequestBytesLimit:
		return fmt.Errorf("request limit %d: must be between 1 and %d bytes", c.MaxRequestBytes, RequestBytesLimit)
	case c.MaxConnectionsPerIP < 0 || c.ContainerSweep < 0 || c.DigestInterval < 0 || c.SnapshotBytes < 0:
		return errors.New("the connection limit, container sweep, digest interval and snapshot size must not be negative")
	case c.MaxConnections < 0 || c.MaxSessions < 0 || c.MaxWatches < 0 || c.MaxTreeBytes < 0 || c.MaxBacklogBytes < 0:
		return errors.New("the limits on connections, sessions, watches, the tree and the backlog must not be negative")
	case c.WatchHistoryBytes < 0 || c.WatchHistoryBytes > WatchHistoryBytesLimit:
		return fmt.Errorf("watch history %d: must be between 1 and %d bytes", c.WatchHistoryBytes, WatchHistoryBytesLimit)
	case c.ClusterSecret != "" && len(c.ClusterSecret) < MinSecretLength:
		return fmt.Errorf("the cluster secret is shorter than %d characters; %s", MinSecretLength, howToMakeSecret)
	}
	return cmp.Or(c.validateAccess(), c.validateMembers())
}

func (c Config) validateAccess() error {
	secure := c.SecureAddress != "" || c.SecureListener != nil
	switch {
	case (secure || c.PortUnification) != (c.TLS != nil):
		return errors.New("TLS for clients needs both a configuration and either a secure port or port unification")
	case c.SecureOnly && (!secure || c.Listener != nil):
		return errors.New("a member that is secure only needs a secure port, and no other")
	}
	available := map[string]bool{znode.SchemeIP: true, znode.SchemeDigest: true, znode.SchemeSASL: c.SASL != nil, znode.SchemeX509: c.TLS != nil}
	for _, scheme := range c.RequiredSchemes {
		if !available[scheme] {
			return fmt.Errorf("the scheme %q is required, but no client can authenticate with it here", scheme)
		}
	}
	return nil
}

func (c Config) validateMembers() error {
	if len(c.Members) == 0 {
		return nil
	}
	listed, voters := map[int64]bool{}, 0
	for _, m := range c.Members {
		if _, _, err := net.SplitHostPort(m.Address); err != nil {
			return fmt.Errorf("member %d: %w", m.ID, err)
		}
		if m.ID < 0 || listed[m.ID] {
			return fmt.Errorf("member %d: ids must be distinct and not negative", m.ID)
		}
		listed[m.ID] = true
		if !m.Observer {
			voters++
		}
	}
	switch {
	case !listed[c.ID]:
		return fmt.Errorf("this member's id, %d, is not among the members", c.ID)
	case voters == 0:
		return errors.New("every member is an observer; at least one must vote")
	}
	return nil
}

const howToMakeSecret = "make one with `(umask 077; head -c 32 /dev/urandom | base64 > cluster.secret)`, " +
	"copy that file to every member, and name it with --cluster-secret-file or clusterSecretFile"
