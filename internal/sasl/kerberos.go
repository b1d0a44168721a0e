package sasl

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/coordd/coordd/internal/sasl/principal"
)

// maxClockSkew is the default of every Kerberos implementation.
const maxClockSkew = 5 * time.Minute

// kerberos checks tickets for one service. That takes only the service's
// keys: it never talks to a KDC, and reads no krb5.conf.
type kerberos struct {
	keytabPath string
	service    types.PrincipalName
	realm      string
	mapping    principal.Mapping
	used       replayCache
}

// newKerberos takes the options of a Krb5LoginModule.
func newKerberos(options map[string]string, mapping principal.Mapping) (*kerberos, error) {
	k := &kerberos{keytabPath: strings.TrimPrefix(options["keyTab"], "file:"), mapping: mapping}
	if k.keytabPath == "" || options["principal"] == "" {
		return nil, errors.New(`a Krb5LoginModule needs the options keyTab="PATH" and principal="zookeeper/HOST@REALM"`)
	}
	keys, err := k.readKeytab()
	if err != nil {
		return nil, err
	}
	k.service, k.realm = types.ParseSPNString(options["principal"])
	for _, entry := range keys.Entries {
		// A principal without a realm takes the keytab's.
		if k.service.Equal(types.PrincipalName{NameString: entry.Principal.Components}) &&
			cmp.Or(k.realm, entry.Principal.Realm) == entry.Principal.Realm {
			k.realm = entry.Principal.Realm
			return k, nil
		}
	}
	return nil, fmt.Errorf("keytab %q has no key for %q; `klist -k` lists those it has", k.keytabPath, options["principal"])
}

// readKeytab runs for each ticket, so that a new key needs no restart.
func (k *kerberos) readKeytab() (*keytab.Keytab, error) {
	data, err := os.ReadFile(k.keytabPath)
	if err != nil {
		return nil, fmt.Errorf("read keytab %q: %w", k.keytabPath, cmp.Or(errors.Unwrap(err), err))
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil {
		// The library's message would quote the keys.
		return nil, fmt.Errorf("%q is not a keytab, or is cut short", k.keytabPath)
	}
	return keys, nil
}

// verify decrypts the request in place, and returns the client's id.
func (k *kerberos) verify(request *messages.APReq, client netip.Addr) (string, error) {
	keys, err := k.readKeytab()
	if err != nil {
		return "", err
	}
	if request.Ticket.Realm != k.realm {
		return "", fmt.Errorf("the ticket is for a service in realm %.64q", request.Ticket.Realm)
	}
	if ok, err := request.Verify(keys, maxClockSkew, types.HostAddressFromNetIP(client.AsSlice()), &k.service); !ok {
		return "", fmt.Errorf("the ticket for %.128q is not valid here: %w", request.Ticket.SName.PrincipalNameString(), err)
	}
	if !k.used.add(sha256.Sum256(request.EncryptedAuthenticator.Cipher), time.Now()) {
		return "", errors.New("the token has been used before")
	}
	// Only the ticket is the KDC's word. The client writes the authenticator,
	// and the library does not compare the realm in it.
	ticket := request.Ticket.DecryptedEncPart
	for _, component := range ticket.CName.NameString {
		if component == "" || strings.ContainsAny(component, "/@") {
			return "", fmt.Errorf("principal %q could be taken for another", ticket.CName.NameString)
		}
	}
	return k.mapping.ID(ticket.CName.PrincipalNameString()+"@"+ticket.CRealm, k.realm)
}

// A replayCache remembers authenticators for as long as the clock would let
// them pass. The library's own is global, runs a goroutine for ever, and lets
// two equal tokens pass if they arrive together.
type replayCache struct {
	mu            sync.Mutex
	recent, older map[[sha256.Size]byte]bool
	since         time.Time // when recent was started
}

// add reports whether the authenticator is new.
func (c *replayCache) add(authenticator [sha256.Size]byte, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.since) > 2*maxClockSkew {
		c.recent, c.older, c.since = map[[sha256.Size]byte]bool{}, c.recent, now
	}
	if c.recent[authenticator] || c.older[authenticator] {
		return false
	}
	c.recent[authenticator] = true
	return true
}
