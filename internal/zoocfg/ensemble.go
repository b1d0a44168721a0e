package zoocfg

import (
	"cmp"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/server"
)

// mergeDynamicFile adds the members that dynamicConfigFile holds.
func (r *resolver) mergeDynamicFile() {
	path := r.path(keyDynamicFile)
	if path == "" {
		return
	}
	source := r.values[keyDynamicFile]
	dynamic, err := readProperties(path)
	if err != nil {
		r.fail(source.errorf("%w", err))
		return
	}
	// Going on alone would split this member from its ensemble.
	if len(dynamic) == 0 {
		r.fail(source.errorf("%q lists no members; add the server lines to it", path))
	}
	for _, s := range sorted(r.values) {
		if isServerKey(s.key) && s.inFile() {
			r.fail(s.errorf("dynamicConfigFile is set too; move the line to %q", path))
		}
	}
	for _, s := range sorted(dynamic) {
		if rule, _ := ruleFor(s.key); !isServerKey(s.key) && rule.treatment != refused {
			r.fail(s.errorf("a dynamic file holds only server lines; correct or remove it"))
		} else if r.values[s.key].inFile() { // or unset; an override stands
			r.values[s.key] = s
		}
	}
}

// network resolves the ensemble and where this member listens.
func (r *resolver) network() {
	lines := r.serverLines()
	standalone := r.boolean("standaloneEnabled", true)
	onAllIPs := r.boolean("quorumListenOnAllIPs", false)
	if len(r.errs) > 0 {
		return // the lines, or the directory that holds myid, are in doubt
	}
	var self serverLine
	switch {
	case len(lines) == 0 && !standalone:
		r.fail(r.values["standaloneEnabled"].errorf("there are no members; add server lines or remove the key"))
	case len(lines) == 0:
		self.ID = r.id
	case !slices.ContainsFunc(lines, func(l serverLine) bool { return !l.Observer }):
		r.fail(lines[0].source.errorf("every member is an observer; remove :observer from at least one"))
	case len(lines) == 1 && standalone && lines[0].source.inFile() && r.idOrigin == "":
		// ZooKeeper runs such a file as a lone server, with or without myid.
		self = lines[0]
	default:
		var err error
		if self, err = r.findSelf(lines); err != nil {
			r.fail(err)
			return
		}
		for _, line := range lines {
			r.Config.Members = append(r.Config.Members, server.Member(line.Member))
		}
		if onAllIPs {
			r.Config.PeerAddress = net.JoinHostPort(everyInterface, self.PeerPort)
		}
	}
	r.Config.ID = self.ID
	r.checkPeerType(self)
	r.Config.Address = r.clientAddress(self)
}

// serverLines returns the members in order of id.
func (r *resolver) serverLines() []serverLine {
	var lines []serverLine
	for _, s := range sorted(r.values) {
		// An empty line in a file is a template's slip: it must not shrink the ensemble.
		if !isServerKey(s.key) || s.value == "" && !s.inFile() {
			continue
		}
		line, err := parseServerLine(s)
		if err != nil {
			r.fail(err)
			continue
		}
		for _, other := range lines {
			if other.ID == line.ID || other.Address == line.Address {
				r.fail(s.errorf("has the id or address of %q; give each member its own", other.source.key))
			}
		}
		lines = append(lines, line)
	}
	slices.SortFunc(lines, func(a, b serverLine) int { return cmp.Compare(a.ID, b.ID) })
	return lines
}

func (r *resolver) findSelf(lines []serverLine) (serverLine, error) {
	id, origin, err := r.memberID()
	if err != nil {
		return serverLine{}, err
	}
	var ids []int64
	for _, line := range lines {
		if line.ID == id {
			return line, nil
		}
		ids = append(ids, line.ID)
	}
	return serverLine{}, fmt.Errorf("%s: id %d is not among the members %v; correct the id or add server.%[2]d", origin, id, ids)
}

func (r *resolver) memberID() (id int64, origin string, err error) {
	const fix = "put this member's number, the N of its server.N, in that file, or give --id"
	if r.idOrigin != "" {
		return r.id, r.idOrigin, nil
	}
	path := filepath.Join(r.Config.DataDir, "myid")
	text, err := readText(path)
	if err != nil {
		return 0, "", fmt.Errorf("%w; %s", err, fix)
	}
	// Like ZooKeeper, look no further than the first line.
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	id, ok := serverline.ParseID(first)
	if !ok {
		return 0, "", fmt.Errorf("%q: %.40q is not a member id; %s", path, first, fix)
	}
	return id, fmt.Sprintf("%q", path), nil
}

// checkPeerType only reports: in ZooKeeper too, the server line decides.
func (r *resolver) checkPeerType(self serverLine) {
	switch s := r.values["peerType"]; strings.ToLower(s.value) {
	case "":
	case "observer", "participant":
		if strings.EqualFold(s.value, "observer") != self.Observer {
			r.warn(s.errorf("%q is overruled; a member is an observer only if its server line has :observer", s.value))
		}
	default:
		r.fail(s.errorf("%q is not a role; write participant or observer", s.value))
	}
}
