package ensemble

import (
	"io"
	"net"
	"strings"
	"time"
)

// Mode is a server's role, as the four-letter word "srvr" reports it.
type Mode string

// The modes. NotServing also stands for a server that does not answer.
const (
	NotServing Mode = ""
	Standalone Mode = "standalone"
	Leader     Mode = "leader"
	Follower   Mode = "follower"
	Observer   Mode = "observer"
)

// ModeOf asks the server at addr for its mode.
func ModeOf(addr string) Mode {
	reply, err := FourLetterWord(addr, "srvr")
	if err != nil {
		return NotServing
	}
	_, rest, _ := strings.Cut(reply, "\nMode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return Mode(mode)
}

// FourLetterWord sends a monitoring command to addr and returns the reply.
// Unlike the rest of the package it returns an error, since a server that does
// not answer is often what a test expects.
func FourLetterWord(addr, word string) (string, error) {
	const timeout = 5 * time.Second
	conn, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}
