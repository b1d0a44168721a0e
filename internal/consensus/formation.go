package consensus

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Bootstrap marks an empty member as one that may found the ensemble with a
// majority of the voters, instead of waiting for all of them.
func Bootstrap(cfg Config) error {
	if m, _ := cfg.member(cfg.Number); m.Observer {
		return errors.New("an observer cannot found an ensemble; bootstrap a voter")
	}
	d, self, err := openDisk(&cfg, func(error) {})
	if err != nil {
		return err
	}
	if self.Bootstrap = true; self.Cluster != "" {
		err = fmt.Errorf("%s already belongs to an ensemble", cfg.DataDir)
	} else {
		err = d.identityFile.save(self)
	}
	return errors.Join(err, d.close())
}

// joinEnsemble returns once this empty member belongs to an ensemble.
//
// It joins one that any other member knows of. Failing that, one member founds
// a new one, and only when it sees every voter up and empty. So members that
// have lost their data never start afresh while one that has not is down.
func (n *Node) joinEnsemble() error {
	var waiting reminder
	for began := time.Now(); ; {
		self := n.identity()
		answers, silent := n.probeMembers()
		if err := n.checkSeed(answers); err != nil {
			return err
		}
		if known, ok := knownEnsemble(answers); ok {
			self.Cluster, self.Founders = known.cluster, known.founders.configuration()
		} else if founders, ok := n.chooseFounders(answers, silent); ok {
			self.Cluster, self.Founders = rand.Text(), founders.configuration()
		}
		if self.Cluster != "" {
			self.Bootstrap = false
			if err := n.disk.plantSeed(&self); err != nil {
				return fmt.Errorf("found the ensemble: %w", err)
			}
			if err := n.disk.found(self); err != nil {
				return fmt.Errorf("join the ensemble: %w", err)
			}
			n.self.Store(&self)
			return nil
		}
		if missing := slices.Sorted(maps.Keys(silent)); len(missing) > 0 && waiting.due(fmt.Sprint(missing)) {
			n.log.Info("this member is empty, and waiting for the others before it forms or joins an ensemble",
				"waiting_for", missing, "reason", silent[missing[0]])
		}
		// Members that start together find each other quickly; a long wait costs little.
		if !sleep(n.ctx, min(retryPause+time.Since(began)/10, 500*time.Millisecond)) {
			return n.ctx.Err()
		}
	}
}

// probeMembers returns the greeting of each configured member, this one
// included, or why there was none.
func (n *Node) probeMembers() (answers map[int64]greeting, silent map[int64]error) {
	answers, silent = map[int64]greeting{n.cfg.Number: n.greeting()}, map[int64]error{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, m := range n.cfg.Members {
		if m.Number == n.cfg.Number {
			continue
		}
		probes.Go(func() {
			answer, err := n.probe(n.ctx, m.Number)
			if err == nil && answer.cluster == "" && !slices.Equal(answer.voters, n.configuredVoters()) {
				err = fmt.Errorf("its configuration has the voters %v, and this one %v", answer.voters, n.configuredVoters())
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				silent[m.Number] = err
			} else {
				answers[m.Number] = answer
			}
		})
	}
	probes.Wait()
	return answers, silent
}

func knownEnsemble(answers map[int64]greeting) (greeting, bool) {
	for _, number := range slices.Sorted(maps.Keys(answers)) {
		if answers[number].cluster != "" {
			return answers[number], true
		}
	}
	return greeting{}, false
}

// chooseFounders returns the first membership, if it is for this member to
// found the ensemble and the time has come. The founder is the lowest voter
// marked by Bootstrap, or else the lowest of all.
func (n *Node) chooseFounders(answers map[int64]greeting, silent map[int64]error) (seats, bool) {
	if len(n.cfg.Members) == 0 {
		return seats{{id: n.identity().ID, voting: true}}, true
	}
	voters := n.configuredVoters()
	present := slices.DeleteFunc(slices.Clone(voters), func(number int64) bool { return silent[number] != nil })
	founder, needed := voters[0], len(voters)
	if i := slices.IndexFunc(present, func(number int64) bool { return answers[number].bootstrap }); i >= 0 {
		founder, needed = present[i], len(voters)/2+1
	}
	if founder != n.cfg.Number || len(present) < needed {
		return nil, false
	}
	var founders seats
	for _, m := range n.cfg.Members {
		id := answers[m.Number].from
		if id == "" {
			id = newRaftID(m.Number) // Holds the seat until the member comes to claim it.
		}
		founders = append(founders, seat{id: id, address: m.Address, observer: m.Observer, voting: !m.Observer})
	}
	return founders, true
}

func (n *Node) configuredVoters() []int64 {
	var voters []int64
	for _, m := range n.cfg.Members {
		if !m.Observer {
			voters = append(voters, m.Number)
		}
	}
	slices.Sort(voters)
	return voters
}
