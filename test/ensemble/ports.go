package ensemble

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports come from below the ephemeral range of Linux (32768 up) and macOS, so
// that no outgoing connection takes one while its server is down.
const (
	firstPort = 12000
	portCount = 20000
)

// ReserveAddr returns a free loopback host:port that no other user of this
// package, in any process, is given before the test ends.
func ReserveAddr(t testing.TB) string {
	t.Helper()
	return loopback(reservePort(t))
}

// reservePort holds the UDP port of the same number as a lock. That leaves the
// TCP port to the server, and the kernel releases it however the test ends.
func reservePort(t testing.TB) int {
	t.Helper()
	var err error
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", loopback(port)); err != nil {
			continue
		}
		t.Cleanup(func() { lock.Close() })
		var probe net.Listener
		if probe, err = net.Listen("tcp", loopback(port)); err == nil {
			must(t, probe.Close())
			return port
		}
	}
	t.Fatalf("found no free port; last error: %v", err)
	return 0
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
