package client_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnCoordd(t *testing.T) {
	e := ensemble.Coordd(t, 3, rig.Config())
	rig.Run(t, e, extensionsAreUsed)
	runScenarios(t, e)
}

func runScenarios(t *testing.T, e *ensemble.Ensemble) {
	rig.Run(t, e,
		everyOperation, errorsNameThePath, badInputIsRefusedBeforeSending, kindsOfNode, transactions,
		futuresKeepOrder, concurrentUpdates, walkAndDeleteTree, walkPassesHiddenNodes, chrootThatIsAPrefixOfAnother,
		linearizableReads, hugeListsComeInPages,

		lostWriteHasUnknownOutcome, lostReadsAreSentAgain, cancelledCalls, credentialsAreResent, refusedCredentialsEndTheSession,
		statesAreNeverDropped, expiryWithoutAServer, runCarriesOnWithANewSession, deadHostsAreSkipped, closeRemovesEphemerals,
		leaseOutlastsTheTimeout, leaseLapsesBeforeExpiry, silentServerIsLeft, runDoesNotRepeatFinishedWork, runStartsOverAfterALapse,

		oneShotWatches, watchesEndWithTheirContext, oneShotWatchesCatchUp, manyWatchesAreRestored, streams,
		streamsCatchUpOrAnnounceAGap, slowConsumerGetsAGap, watchesEndWithTheSession, cancellingOneWatchSparesAnother,
	)
	rig.RunAlone(t, e, sessionSurvivesItsServer, quorumIsLost, serversComeBackWiped, membersAreListedAndRemoved)
}
