package history

import (
	"fmt"

	"github.com/coordd/coordd/znode"
)

// A Rule is one thing that a history must show. Each but the last few starts
// with the number of the promise that it serves.
type Rule string

// The rules.
const (
	NoLostWrite         Rule = "promise 1: no acknowledged write is lost"
	WritesInRealTime    Rule = "promise 1: a write follows all that was answered before it was sent"
	Linearizable        Rule = "promises 1 and 3: the registers are linearizable"
	NoDoubledWrite      Rule = "promise 2: a write is applied at most once"
	SessionOrder        Rule = "promise 2: a session's requests take effect in order"
	RepliesMatchModel   Rule = "promise 2: a reply shows the tree at its zxid"
	FreshAfterSync      Rule = "promise 3: a read after sync is not stale"
	WatchEvents         Rule = "promise 4: watches fire exactly, and in their place"
	ErrorsNotApplied    Rule = "promise 5: a write that was refused is not applied"
	NoHang              Rule = "promise 6: a request is answered or its connection closed"
	EphemeralsEnd       Rule = "promise 7: ephemerals go with their session"
	LeaseHolds          Rule = "promises 7 and 9: a session outlasts its lease"
	ConnectionsSurvive  Rule = "promise 8: a member keeps its clients through a short outage"
	OneLiveGrant        Rule = "promise 9: no two grants are live at once"
	RisingTokens        Rule = "promise 9: fencing tokens rise"
	MembersAgree        Rule = "all members end with the same tree"
	FinalTreeMatchesLog Rule = "the final tree is what the journal's writes make"
)

// A Violation is a breach of a Rule.
type Violation struct {
	Rule     Rule
	Evidence string
}

func (v Violation) String() string { return fmt.Sprintf("broken: %s: %s", v.Rule, v.Evidence) }

// One fault breaks a rule many times over, and the first few tell the story.
const violationsPerRule = 3

type checker struct {
	*History
	// applied has the zxid of each write that is in the journal, and ended that
	// of each marked session's end.
	applied map[*Op]znode.Zxid
	ended   map[*Session]znode.Zxid

	violations []Violation
	counts     map[Rule]int
}

// Check returns the violations in the history.
func (h *History) Check() []Violation {
	c := &checker{History: h, applied: map[*Op]znode.Zxid{}, ended: map[*Session]znode.Zxid{}, counts: map[Rule]int{}}
	c.checkAgreement()
	c.readJournal()
	c.readSessionEnds()
	changes, seen := c.replay(), c.sightings()
	for _, s := range h.Sessions {
		c.checkOrder(s)
		c.checkRealTime(s, seen)
		c.checkLease(s, seen)
		c.checkEndings(s)
		for _, conn := range s.Conns {
			c.checkWatches(s, conn, changes)
		}
	}
	c.checkRegisters()
	c.checkGrants()
	c.checkFencedWrites()
	return c.violations
}

func (c *checker) report(rule Rule, format string, args ...any) {
	if c.counts[rule]++; c.counts[rule] <= violationsPerRule {
		c.violations = append(c.violations, Violation{rule, fmt.Sprintf(format, args...)})
	}
}

func (c *checker) checkAgreement() {
	for i, tree := range c.Final[1:] {
		if differs := difference(c.Final[0], tree); differs != "" {
			c.report(MembersAgree, "members 1 and %d: %s", i+2, differs)
		}
	}
}
