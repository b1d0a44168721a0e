package client

import (
	"context"
	"fmt"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

type (
	// A Stat is a node's metadata.
	Stat = znode.Stat
	// A Zxid numbers a transaction. Later transactions have higher ones.
	Zxid = znode.Zxid
	// An ACL is one entry of a node's access control list.
	ACL = znode.ACL
	// An Identity is someone to whom an ACL can grant permissions.
	Identity = znode.Identity
)

// AnyVersion matches every version of a node.
const AnyVersion = znode.AnyVersion

// A Node is a znode as it stood at one moment.
type Node struct {
	Path string
	Data []byte
	Stat
}

// Join returns the path of a node's child.
func Join(parent, name string) string {
	if parent == "/" {
		return parent + name
	}
	return parent + "/" + name
}

var errBadPath = fmt.Errorf(
	`%w: a path is "/" or a series of "/name", with no control characters, and no name that is ".", ".." or empty`, ErrBadArguments)

// locate checks an operation's path and puts it under the chroot.
func (c *Client) locate(op *wire.Op) error {
	switch {
	case op.Mode.Sequential() && znode.ValidPath(op.Path+"0"):
		op.Path = c.chroot + op.Path
	case znode.ValidPath(op.Path):
		op.Path = c.serverPath(op.Path)
	case op.Path == "":
		return fmt.Errorf(`%w: the path is "", and the root is "/"`, ErrBadArguments)
	default:
		return errBadPath
	}
	return nil
}

// onNode prepares an operation on one node.
func onNode[T any](ctx context.Context, c *Client, name string, op wire.Op, convert func(*call, *wire.Reply) (T, error)) *Future[T] {
	request := wire.Request{Op: op}
	if err := c.locate(&request.Op); err != nil {
		return refused[T](ctx, c, name, op.Path, err)
	}
	return newFuture(ctx, c, name, op.Path, &request, convert)
}
