// Package bank shows why snapshots are needed. Branches send each other money
// while the bank works out the interest on its total. Adding up balances read
// at one hour by each branch's own clock counts some transfers twice and
// others not at all. A snapshot always sums right.
package bank

import (
	"math/rand/v2"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/snapshot"
)

// Cents is an amount of money.
type Cents int64

// OpeningBalance is what each branch starts with.
const OpeningBalance Cents = 1000_00

// A Transfer has left one branch's balance and is bound for another's.
type Transfer struct{ Amount Cents }

// Kind is "transfer".
func (Transfer) Kind() string { return "transfer" }

// A Branch is a [snapshot.Application] whose state is its balance.
type Branch struct {
	balance   Cents
	to        []classic.ID
	transfers int
	gap       time.Duration
	random    rand.PCG
}

// NewBranch returns a branch that makes so many random transfers along its
// channels, with the given gap between them on average.
func NewBranch(self classic.ID, graph snapshot.Graph, transfers int, gap time.Duration, seed uint64) *Branch {
	return &Branch{balance: OpeningBalance, to: graph[self], transfers: transfers, gap: gap, random: *rand.NewPCG(seed, uint64(self))}
}

// State returns the balance.
func (b *Branch) State() Cents { return b.balance }

// Start implements [classic.Machine].
func (b *Branch) Start(out *classic.Output[Transfer]) {
	if b.transfers > 0 && len(b.to) > 0 {
		out.SetTimer(0, time.Duration(rand.New(&b.random).Int64N(int64(2*b.gap)+1)))
	}
}

// Timeout implements [classic.Machine].
func (b *Branch) Timeout(_ classic.Timer, out *classic.Output[Transfer]) {
	random := rand.New(&b.random)
	amount := Cents(random.Int64N(int64(b.balance/4) + 1))
	b.balance -= amount
	out.Send(b.to[random.IntN(len(b.to))], Transfer{amount})
	b.transfers--
	b.Start(out)
}

// Receive implements [classic.Machine].
func (b *Branch) Receive(_ classic.ID, transfer Transfer, _ *classic.Output[Transfer]) {
	b.balance += transfer.Amount
}

// Total adds up the balances and the transfers in the parts of a snapshot.
func Total(parts map[classic.ID]snapshot.Part[Transfer, Cents]) (total Cents) {
	for _, part := range parts {
		total += part.State
		for _, transfers := range part.InTransit {
			for _, transfer := range transfers {
				total += transfer.Amount
			}
		}
	}
	return total
}

// Interest returns 3% of a total, rounded down.
func Interest(total Cents) Cents { return total * 3 / 100 }
