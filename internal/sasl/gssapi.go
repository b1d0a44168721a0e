package sasl

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

const (
	// maxTicketBytes is above Active Directory's largest token, 64 KiB.
	maxTicketBytes = 128 << 10

	requestTokenID  = "\x01\x00"
	replyTokenID    = "\x02\x00"
	sentByAcceptor  = 1
	noSecurityLayer = 1
)

// A gssapiExchange is the server's side of SASL GSSAPI (RFC 4752):
//
//	client: its ticket
//	server: a proof of its own identity, if the client asks for one
//	client: an empty token, if there was a proof
//	server: the security layers on offer, signed
//	client: its choice, signed
//	server: a null token
type gssapiExchange struct {
	kerberos *kerberos
	client   netip.Addr
	next     func(token []byte) (reply []byte, id string, err error) // nil when over

	// These come from the ticket.
	id       string
	key      types.EncryptionKey
	sequence uint32
}

func (k *kerberos) begin(client netip.Addr) *gssapiExchange {
	e := &gssapiExchange{kerberos: k, client: client}
	e.next = e.takeTicket
	return e
}

func (e *gssapiExchange) Step(token []byte) (reply []byte, id string, err error) {
	defer func() {
		// The library slices a ciphertext, and a name, without checking their lengths.
		if recover() != nil {
			err = errors.New("the token is malformed")
		}
		if err != nil {
			reply, id, err, e.next = nil, "", fmt.Errorf("GSSAPI: %w", err), nil
		}
	}()
	step := e.next
	if e.next = nil; step == nil {
		return nil, "", errors.New("the exchange is over")
	}
	return step(token)
}

func (e *gssapiExchange) takeTicket(token []byte) (reply []byte, _ string, err error) {
	request, err := parseRequest(token)
	if err != nil {
		return nil, "", err
	}
	if e.id, err = e.kerberos.verify(request, e.client); err != nil {
		return nil, "", err
	}
	// Without a proof, both directions count from the client's number. With one they may.
	e.key, e.sequence = request.Ticket.DecryptedEncPart.Key, uint32(request.Authenticator.SeqNumber)
	if subkey := request.Authenticator.SubKey; len(subkey.KeyValue) > 0 {
		e.key = subkey
	}
	if e.key.KeyType == etypeID.RC4_HMAC || e.key.KeyType == etypeID.DES3_CBC_SHA1_KD {
		// They sign in older formats than RFC 4121's.
		return nil, "", errors.New("the session key is RC4 or 3DES; enable AES for this service and its clients")
	}
	if !types.IsFlagSet(&request.APOptions, flags.APOptionMutualRequired) {
		return e.offerLayers(nil)
	}
	e.next = e.offerLayers
	reply, err = proveIdentity(request, e.sequence)
	return reply, "", err
}

func parseRequest(token []byte) (*messages.APReq, error) {
	switch {
	case len(token) == 0:
		return nil, errors.New("the first token is empty; the client may be using DIGEST-MD5")
	case len(token) > maxTicketBytes:
		return nil, fmt.Errorf("a token of %d bytes is over the limit of %d", len(token), maxTicketBytes)
	}
	var mechanism asn1.ObjectIdentifier
	rest, err := asn1.UnmarshalWithParams(token, &mechanism, "application,explicit,tag:0")
	body, isRequest := bytes.CutPrefix(rest, []byte(requestTokenID))
	request := &messages.APReq{}
	if err != nil || !mechanism.Equal(gssapi.OIDKRB5.OID()) || !isRequest || request.Unmarshal(body) != nil {
		return nil, errors.New("the first token is not a Kerberos ticket")
	}
	return request, nil
}

// proveIdentity returns an AP-REP, which the library can only read.
func proveIdentity(request *messages.APReq, sequence uint32) ([]byte, error) {
	part, err := asn1.Marshal(messages.EncAPRepPart{
		CTime: request.Authenticator.CTime, Cusec: request.Authenticator.Cusec, SequenceNumber: int64(sequence),
	})
	if err != nil {
		return nil, err
	}
	encrypted, err := crypto.GetEncryptedData(asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart),
		request.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: encrypted})
	if err != nil {
		return nil, err
	}
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	body := slices.Concat(mechanism, []byte(replyTokenID), asn1tools.AddASNAppTag(reply, asnAppTag.APREP))
	return asn1tools.AddASNAppTag(body, 0), err
}

func (e *gssapiExchange) offerLayers([]byte) ([]byte, string, error) {
	offer := gssapi.WrapToken{Flags: sentByAcceptor, SndSeqNum: uint64(e.sequence), Payload: []byte{noSecurityLayer, 0, 0, 0}}
	if err := offer.SetCheckSum(e.key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		return nil, "", err
	}
	offer.EC = uint16(len(offer.CheckSum))
	e.next = e.takeChoice
	reply, err := offer.Marshal()
	return reply, "", err
}

// takeChoice ignores the name that may follow the choice: a client is who its ticket says.
func (e *gssapiExchange) takeChoice(token []byte) ([]byte, string, error) {
	var choice gssapi.WrapToken
	if choice.Unmarshal(unrotate(token), false) != nil {
		return nil, "", errors.New("the last token is malformed")
	}
	// The library's message would give away the right checksum.
	if ok, _ := choice.Verify(e.key, keyusage.GSSAPI_INITIATOR_SEAL); !ok {
		return nil, "", errors.New("the last token is not signed with the ticket's key")
	}
	if len(choice.Payload) < 4 || choice.Payload[0] != noSecurityLayer {
		return nil, "", errors.New("the client wants a SASL security layer; use TLS instead")
	}
	return nil, e.id, nil
}

// unrotate undoes the rotation of a token's body (RFC 4121, section 4.2.5),
// which Windows applies and the library ignores.
func unrotate(token []byte) []byte {
	if len(token) <= gssapi.HdrLen {
		return token
	}
	header, body := token[:gssapi.HdrLen], token[gssapi.HdrLen:]
	count := int(binary.BigEndian.Uint16(header[6:])) % len(body)
	return slices.Concat(header, body[count:], body[:count])
}
