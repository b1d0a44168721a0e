package tcp_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"testing"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/bully"
	"github.com/coordd/coordd/classic/central"
	"github.com/coordd/coordd/classic/lamportmutex"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/ricarttoken"
	"github.com/coordd/coordd/classic/tcp"
	"github.com/coordd/coordd/classic/tokenring"
	"github.com/coordd/coordd/classic/voting"
)

// threePeers returns configurations on free ports. Separate processes would
// share a fixed list of Peers instead, and need no Listener.
func threePeers() []tcp.Config {
	configs, addresses := make([]tcp.Config, 3), make([]string, 3)
	for id := range configs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Fatal(err)
		}
		addresses[id] = listener.Addr().String()
		configs[id] = tcp.Config{Peers: addresses, Self: classic.ID(id), Listener: listener}
	}
	return configs
}

func ExampleNewLock() {
	var locks []*tcp.Lock[ricart.Message]
	for _, config := range threePeers() {
		lock, err := tcp.NewLock(config, ricart.New)
		if err != nil {
			log.Fatal(err)
		}
		defer lock.Close()
		locks = append(locks, lock)
	}
	for id, lock := range locks {
		if err := lock.Lock(context.Background()); err != nil {
			log.Fatal(err)
		}
		fmt.Println("only", id, "is here")
		if err := lock.Unlock(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// only 0 is here
	// only 1 is here
	// only 2 is here
}

func ExampleNewElection() {
	var election *tcp.Election[bully.Message]
	for _, config := range threePeers() {
		config.AllowRestarts = true
		var err error
		if election, err = tcp.NewElection(config, bully.New); err != nil {
			log.Fatal(err)
		}
		defer election.Close()
	}
	fmt.Println(election.Leader(context.Background()))
	// Output: 2 <nil>
}

// takeTurns passes the lock round three peers.
func takeTurns[M classic.Message, P classic.Mutex[M]](algorithm func(classic.Place) P) func(*testing.B) {
	return func(b *testing.B) {
		var locks []*tcp.Lock[M]
		for _, config := range threePeers() {
			lock := must(tcp.NewLock(config, algorithm))(b)
			defer lock.Close()
			locks = append(locks, lock)
		}
		for turn := 0; b.Loop(); turn++ {
			must(0, locks[turn%3].Lock(b.Context()))(b)
			must(0, locks[turn%3].Unlock())(b)
		}
	}
}

func BenchmarkLock(b *testing.B) {
	b.Run("lamport", takeTurns(lamportmutex.New))
	b.Run("central", takeTurns(central.New))
	b.Run("voting", takeTurns(voting.New))
	b.Run("ricart", takeTurns(ricart.New))
	b.Run("token", takeTurns(ricarttoken.New))
	b.Run("ring", takeTurns(tokenring.New))
}
