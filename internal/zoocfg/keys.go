package zoocfg

import (
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/serverline"
)

// The keys that more than one part of the package reads.
const (
	keyDataDir     = "dataDir"
	keyClientPort  = "clientPort"
	keyClientHost  = "clientPortAddress"
	keySecurePort  = "secureClientPort"
	keyDynamicFile = "dynamicConfigFile"
	keySecretFile  = "clusterSecretFile"
	serverPrefix   = serverline.Prefix
)

// A treatment is what coordd does with a key.
type treatment int

const (
	honoured treatment = iota
	ignored
	refused
)

// A rule covers keys that are treated alike.
type rule struct {
	treatment treatment
	// keys are separated by white space. A final * stands for any ending.
	keys string
	// vital marks honoured keys whose default is a danger to someone who
	// meant to set them, so that a misspelling must stop the start.
	vital bool
	// lack is what coordd cannot do. It is the reason for a refusal, and
	// makes an ignored key worth a warning.
	lack string
	// harmless is the value at which the key asks for nothing that coordd lacks.
	harmless string
}

// rules holds every key that a server of ZooKeeper 3.9 reads, under each of its
// names. The first match counts.
var rules = []rule{
	{treatment: honoured, vital: true, keys: `
		dataDir dataLogDir clientPort clientPortAddress server.* dynamicConfigFile
		standaloneEnabled clusterSecretFile 4lw.commands.whitelist enforceQuota`},
	{treatment: honoured, keys: `
		tickTime minSessionTimeout maxSessionTimeout peerType quorumListenOnAllIPs
		maxClientCnxns skipACL DigestAuthenticationProvider.superDigest extendedTypesEnabled
		jute.maxbuffer znode.container.checkIntervalMs snapSizeLimitInKb
		maxCnxns maxSessions maxWatches maxTreeBytes maxBacklogBytes watchHistoryBytes readonlymode.enabled reconfigEnabled
		admin.enableServer admin.serverAddress admin.serverPort admin.commandURL admin.allowedHosts admin.enablePprof`},

	{treatment: honoured, vital: true, keys: `
		secureClientPort secureClientPortAddress client.portUnification sslQuorum ssl.clientAuth
		java.security.auth.login.config sessionRequireClientSASLAuth enforce.auth.enabled enforce.auth.schemes audit.enable
		admin.forceHttps admin.portUnification admin.needClientAuth`},
	// There is no ssl.*, since that would hide ssl.quorum, a slip for sslQuorum.
	{treatment: honoured, keys: `
		ssl.keyStore.* ssl.trustStore.* ssl.protocol ssl.enabledProtocols ssl.ciphersuites ssl.hostnameVerification
		ssl.clientHostnameVerification ssl.allowReverseDnsLookup ssl.crl ssl.ocsp ssl.context.supplier.class ssl.authProvider
		ssl.quorum.* client.certReload sslQuorumReloadCertFiles X509AuthenticationProvider.superUser
		authProvider authProvider.* sasl.serverconfig SASLAuthenticationProvider.superPassword superUser superUser.*
		kerberos.removeHostFromPrincipal kerberos.removeRealmFromPrincipal security.auth_to_local allowSaslFailedClients`},

	{treatment: refused, lack: "authenticates members only with sslQuorum or clusterSecretFile", harmless: "false",
		keys: "portUnification quorum.auth.*"},
	{treatment: refused, lack: "has only the world, auth, digest, ip, sasl and x509 schemes", keys: "ensembleAuthName"},
	{treatment: refused, lack: "grants a sasl entry only to the user that it names", keys: "letAnySaslUserDoX"},
	{treatment: refused, lack: "cannot turn the digest scheme off", harmless: "true",
		keys: "DigestAuthenticationProvider.enabled"},
	{treatment: refused, lack: "hashes digest passwords only with SHA1", harmless: "SHA1",
		keys: "DigestAuthenticationProvider.digestAlg"},
	{treatment: refused, lack: "decides only by a plain majority", keys: "group.* weight.* oraclePath"},
	{treatment: refused, lack: "cannot insist on finding data in dataDir", harmless: "true",
		keys: "datadir.autocreate db.autocreate"},
	{treatment: refused, lack: "takes the secret only from clusterSecretFile or the environment", keys: "clusterSecret"},

	{treatment: ignored, lack: "moves its data only with `coordd backup` and `coordd restore`", harmless: "false",
		keys: "admin.snapshot.enabled admin.restore.enabled"},
	{treatment: ignored, lack: "serves /metrics on admin.serverPort", keys: "metricsProvider.className",
		harmless: "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider"},
	{treatment: ignored, lack: "requires authentication only with enforce.auth.enabled, like ZooKeeper 3.9", keys: "requireClientAuthScheme"},
	{treatment: ignored, lack: "always syncs its log", harmless: "yes", keys: "forceSync"},
	{treatment: ignored, lack: "keeps a container that never had a child", harmless: "0",
		keys: "znode.container.maxNeverUsedIntervalMs"},

	// Elections and replication, which Raft does its own way.
	{treatment: ignored, keys: `
		initLimit syncLimit electionAlg electionPortBindRetry cnxTimeout quorumCnxnTimeoutMs
		quorum.cnxn.threads.size connectToLearnerMasterLimit leaderServes syncEnabled tcpKeepAlive
		maxTimeToWaitForEpoch maxConcurrentSnapSyncs maxConcurrentDiffSyncs observerMasterPort
		leader.* learner.* follower.* observer.* fastleader.* multiAddress.*
		forward_learner_requests_to_commit_processor_disabled forceSnapshotSync
		leaderConnectDelayDuringRetryMs observerMaster.sizeLimit testingonly.initialZxid`},
	// ZooKeeper's logs and snapshots.
	{treatment: ignored, keys: `
		autopurge.snapRetainCount autopurge.purgeInterval snapCount preAllocSize commitLogCount
		txnLogSizeLimitInKb fsync.warningthresholdms snapshot.compression.method snapshot.trust.empty
		snapshotSizeFactor digest.enabled serializeLastProcessedZxid.enabled closeSessionTxn.enabled
		emulate353TTLNodes flushDelay maxWriteQueuePollTime maxBatchSize jute.maxbuffer.extrasize`},
	// The threads, queues, caches and throttles of the Java server.
	{treatment: ignored, keys: `
		serverCnxnFactory clientCnxnSocket clientPortListenBacklog clientTcpKeepAlive
		nio.* netty.* commitProcessor.* jvm.pause.* messageTracker.*
		globalOutstandingLimit advancedFlowControlEnabled outstandingHandshake.limit
		localSessionsEnabled localSessionsUpgradingEnabled enableEagerACLCheck
		maxResponseCacheSize maxGetChildrenResponseCacheSize znode.container.maxPerMinute
		watchManagerName watcherCleanThreadsNum watcherCleanThreshold watcherCleanIntervalInSeconds
		maxInProcessingDeadWatchers bitHashCacheSize largeRequestMaxBytes largeRequestThreshold
		connectionMaxTokens connectionTokenFillTime connectionTokenFillCount connectionFreezeTime
		connectionDropIncrease connectionDropDecrease connectionDecreaseRatio connection_throttle_*
		requestThrottleLimit requestThrottleStallTime requestThrottleDropStale
		requestStaleLatencyCheck requestStaleConnectionCheck request_throttle* request_stale_*
		throttledOpWaitTime throttled_op_wait_time intBufferStartingSizeBytes`},
	// Details of Java's HTTP, logging, Kerberos and TLS.
	{treatment: ignored, keys: `
		admin.idleTimeout admin.httpVersion admin.rateLimiterIntervalInMS metricsProvider.* audit.impl.class kerberos.* jaasLoginRenew
		jmx.* pathStats.* kinit requireKerberosConfig
		IPAuthenticationProvider.usexforwardedfor fips-mode ssl.handshakeDetectionTimeoutMillis ssl.sslProvider`},
}

func ruleFor(key string) (rule, bool) {
	for _, r := range rules {
		if slices.ContainsFunc(strings.Fields(r.keys), func(pattern string) bool { return matches(pattern, key) }) {
			return r, true
		}
	}
	return rule{}, false
}

func matches(pattern, key string) bool {
	prefix, family := strings.CutSuffix(pattern, "*")
	return key == pattern || family && strings.HasPrefix(key, prefix)
}

// unmetBy reports whether value asks for something that coordd lacks.
func (r rule) unmetBy(value string) bool {
	// Java knows SHA1 as SHA-1 too.
	return r.lack != "" && value != "" && !strings.EqualFold(strings.ReplaceAll(value, "-", ""), r.harmless)
}

// screen refuses or reports each key that coordd does not act on.
func (r *resolver) screen() {
	for _, s := range sorted(r.values) {
		rule, known := ruleFor(s.key)
		switch {
		case !known:
			if dangerous, err := unknownKey(s); dangerous {
				r.fail(err)
			} else {
				r.warn(err)
			}
		case rule.treatment == refused && rule.unmetBy(s.value):
			fix := "remove the key"
			if rule.harmless != "" {
				fix += " or set it to " + rule.harmless
			}
			r.fail(s.errorf("refused, because coordd %s; %s", rule.lack, fix))
		case rule.treatment == ignored:
			r.Ignored = append(r.Ignored, s.key)
			if rule.unmetBy(s.value) {
				r.warn(s.errorf("ignored, because coordd %s", rule.lack))
			}
		}
	}
}
