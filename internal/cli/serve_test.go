package cli_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/cli"
)

const patience = 20 * time.Second

// sharedLog can be read while a server writes it.
type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// A member is a running `coordd serve`.
type member struct {
	log     sharedLog
	address string
	stop    func() error
}

var listening = regexp.MustCompile(`listening for clients.*?(127\.0\.0\.1:\d+)`)

func startMember(t *testing.T, env environment, flags string) *member {
	t.Helper()
	m := new(member)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		args := strings.Fields("serve --listen 127.0.0.1:0 " + flags)
		done <- cli.Run(ctx, cli.Process{Args: args, Getenv: env.get, Stdout: io.Discard, Stderr: &m.log})
	}()
	m.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() {
		if err := m.stop(); err != nil {
			t.Errorf("serve: %v", err)
		}
	})
	m.await(t, "its address in the log", func() bool { return listening.MatchString(m.log.String()) })
	m.address = listening.FindStringSubmatch(m.log.String())[1]
	return m
}

func (m *member) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s; log:\n%s", what, m.log.String())
		}
	}
}

func (m *member) awaitServing(t *testing.T) {
	t.Helper()
	m.await(t, "it to serve", func() bool { return strings.Contains(m.ask(t, "srvr"), "Mode: ") })
}

func (m *member) ask(t *testing.T, word string) string {
	t.Helper()
	conn, err := net.DialTimeout("tcp", m.address, patience)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	deadlineErr := conn.SetDeadline(time.Now().Add(patience))
	_, writeErr := io.WriteString(conn, word)
	answer, err := io.ReadAll(conn)
	if err := errors.Join(deadlineErr, writeErr, err); err != nil {
		t.Fatal(err)
	}
	return string(answer)
}

// freeAddress is for peers, who must know each other's ports in advance.
func freeAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

func TestServeStopsAndStartsAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	for range 2 {
		m := startMember(t, nil, "")
		m.awaitServing(t)
		wantText(t, m.ask(t, "ruok"), "imok")
		if _, _, err := run(t, nil, "serve --listen 127.0.0.1:0"); err == nil || errors.As(err, new(cli.UsageError)) {
			t.Errorf("a second server in the same directory: %v; want a failure", err)
		}
		if err := m.stop(); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := os.Stat("coordd-data"); err != nil {
		t.Error(err)
	}
}

func TestServeTakesAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "zoo.cfg", "\ufeffdataDir=données \r\nclientPort=2181\r\n4lw.commands.whitelist=isro\r\n")
	m := startMember(t, nil, "--config zoo.cfg")
	m.awaitServing(t)
	wantText(t, m.ask(t, "isro"), "rw")
	wantText(t, m.ask(t, "ruok"), "not in the whitelist")
	if _, err := os.Stat("données"); err != nil {
		t.Error(err)
	}
}

func TestBootstrapFormsWithAMajority(t *testing.T) {
	t.Chdir(t.TempDir())
	env := environment{
		"COORDD_MEMBERS":        "1=" + freeAddress(t) + ",2=" + freeAddress(t) + ",3=" + freeAddress(t),
		"COORDD_CLUSTER_SECRET": secret,
		"COORDD_LOG_LEVEL":      "debug",
	}
	const first = "--id 1 --data-dir one"
	if _, _, err := run(t, env, "bootstrap "+first); err != nil {
		t.Fatal(err)
	}
	members := []*member{startMember(t, env, first), startMember(t, env, "--id 2 --data-dir two")}
	for _, m := range members {
		m.awaitServing(t)
	}
	for _, m := range members {
		if err := m.stop(); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(m.log.String(), secret) {
			t.Errorf("the secret is in the log:\n%s", m.log.String())
		}
	}
	if _, _, err := run(t, env, "bootstrap "+first); err == nil {
		t.Error("bootstrap accepted a directory that holds data")
	}
}

func TestServeNotifiesSystemd(t *testing.T) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	systemd, err := net.ListenPacket("unixgram", "notify")
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	expect := func(want string) {
		t.Helper()
		message := make([]byte, 256)
		deadlineErr := systemd.SetReadDeadline(time.Now().Add(patience))
		n, _, err := systemd.ReadFrom(message)
		if err := errors.Join(deadlineErr, err); err != nil || string(message[:n]) != want {
			t.Fatalf("got %q, %v; want %q", message[:n], err, want)
		}
	}
	m := startMember(t, environment{"NOTIFY_SOCKET": "notify"}, "")
	expect("READY=1\nSTATUS=Waiting for a leader")
	expect("STATUS=Joined the ensemble")
	if err := m.stop(); err != nil {
		t.Fatal(err)
	}
	expect("STOPPING=1")

	m = startMember(t, environment{"NOTIFY_SOCKET": "missing"}, "")
	m.awaitServing(t)
	m.await(t, "a warning", func() bool { return strings.Contains(m.log.String(), "cannot notify systemd") })
}
