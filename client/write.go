package client

import (
	"context"
	"fmt"
	"time"

	"github.com/coordd/coordd/internal/wire"
)

// A CreateOption says what kind of node to create. With none it is persistent.
type CreateOption interface{ applyTo(*creation) }

type creation struct {
	flags Flag
	ttl   time.Duration
	acl   []ACL
}

// A Flag is a CreateOption with no value.
type Flag uint8

const (
	// Ephemeral nodes go when the session ends, and cannot have children.
	Ephemeral Flag = 1 << iota
	// Sequential appends the parent's next ten-digit number to the name.
	Sequential
	// Container nodes go some time after their last child.
	Container

	timeToLive
)

func (f Flag) applyTo(c *creation) { c.flags |= f }

type createOption func(*creation)

func (o createOption) applyTo(c *creation) { o(c) }

// TTL makes a node that goes once it is childless and has not been set for this
// long. ZooKeeper needs extendedTypesEnabled for that.
func TTL(ttl time.Duration) CreateOption {
	return createOption(func(c *creation) { c.flags, c.ttl = c.flags|timeToLive, ttl })
}

// ProtectedBy gives a node this ACL instead of the Client's default.
func ProtectedBy(acl ...ACL) CreateOption {
	acl = append([]ACL{}, acl...)
	return createOption(func(c *creation) { c.acl = acl })
}

var createModes = map[Flag]wire.CreateMode{
	0: wire.ModePersistent, Sequential: wire.ModeSequential, Container: wire.ModeContainer,
	Ephemeral: wire.ModeEphemeral, Ephemeral | Sequential: wire.ModeEphemeralSequential,
	timeToLive: wire.ModeTTL, timeToLive | Sequential: wire.ModeTTLSequential,
}

// createOp leaves the ACL nil if the options give none.
func createOp(path string, data []byte, options []CreateOption) (wire.Op, error) {
	var spec creation
	for _, option := range options {
		option.applyTo(&spec)
	}
	mode, valid := createModes[spec.flags]
	op := wire.Op{Opcode: wire.OpCreate2, Path: path, Data: data, ACL: spec.acl, Mode: mode, TTLMillis: spec.ttl.Milliseconds()}
	switch {
	case !valid:
		return op, fmt.Errorf("%w: a node is only one of ephemeral, container and TTL, and a container is not sequential", ErrBadArguments)
	case mode == wire.ModeContainer:
		op.Opcode = wire.OpCreateContainer
	case mode.TTL() && op.TTLMillis < 1:
		return op, fmt.Errorf("%w: a TTL of %v is less than a millisecond", ErrBadArguments, spec.ttl)
	case mode.TTL():
		op.Opcode = wire.OpCreateTTL
	}
	return op, nil
}

// Create adds a node, and returns it without its data. A Sequential node's path
// is longer than the one asked for.
func (c *Client) Create(ctx context.Context, path string, data []byte, options ...CreateOption) (Node, error) {
	return c.create(ctx, path, data, options).run()
}

// CreateAsync is Create without the wait.
func (c *Client) CreateAsync(ctx context.Context, path string, data []byte, options ...CreateOption) *Future[Node] {
	return c.create(ctx, path, data, options).start()
}

func (c *Client) create(ctx context.Context, path string, data []byte, options []CreateOption) *Future[Node] {
	op, err := createOp(path, data, options)
	if err != nil {
		return refused[Node](ctx, c, "create", path, err)
	}
	if op.ACL == nil {
		op.ACL = c.acl
	}
	return onNode(ctx, c, "create", op, func(call *call, reply *wire.Reply) (Node, error) {
		return Node{Path: call.client.clientPath(reply.Path), Stat: reply.Stat}, reply.Code.Err()
	}).write()
}

func (f *Future[T]) write() *Future[T] {
	f.class = classWrite
	return f
}

// Set replaces a node's data, if it has the given version.
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (Stat, error) {
	return c.set(ctx, path, data, version).run()
}

// SetAsync is Set without the wait.
func (c *Client) SetAsync(ctx context.Context, path string, data []byte, version int32) *Future[Stat] {
	return c.set(ctx, path, data, version).start()
}

func (c *Client) set(ctx context.Context, path string, data []byte, version int32) *Future[Stat] {
	return onNode(ctx, c, "set", wire.Op{Opcode: wire.OpSetData, Path: path, Data: data, Version: version}, statResult).write()
}

// Delete removes a childless node, if it has the given version.
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	_, err := c.delete(ctx, path, version).run()
	return err
}

// DeleteAsync is Delete without the wait.
func (c *Client) DeleteAsync(ctx context.Context, path string, version int32) *Future[struct{}] {
	return c.delete(ctx, path, version).start()
}

func (c *Client) delete(ctx context.Context, path string, version int32) *Future[struct{}] {
	return onNode(ctx, c, "delete", wire.Op{Opcode: wire.OpDelete, Path: path, Version: version}, noResult).write()
}

// SetACL replaces a node's access control list, if that has the given version.
func (c *Client) SetACL(ctx context.Context, path string, acl []ACL, aversion int32) (Stat, error) {
	return c.setACL(ctx, path, acl, aversion).run()
}

// SetACLAsync is SetACL without the wait.
func (c *Client) SetACLAsync(ctx context.Context, path string, acl []ACL, aversion int32) *Future[Stat] {
	return c.setACL(ctx, path, acl, aversion).start()
}

func (c *Client) setACL(ctx context.Context, path string, acl []ACL, aversion int32) *Future[Stat] {
	return onNode(ctx, c, "set the ACL of", wire.Op{Opcode: wire.OpSetACL, Path: path, ACL: acl, Version: aversion}, statResult).write()
}
