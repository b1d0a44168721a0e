//go:build !unix

package socket

import "net"

// Quick returns conn as it is.
func Quick(conn net.Conn) net.Conn { return conn }

// TryWrite writes nothing.
func TryWrite(net.Conn, ...[]byte) int { return 0 }
