package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// dataFormat is the version of everything in the data and log directories.
const dataFormat = 1

// An identity says who a member is.
type identity struct {
	Format int           `json:"format"`
	ID     raft.ServerID `json:"id"`
	// Incarnation rises at every start.
	Incarnation uint64 `json:"incarnation"`
	// Stopped is where the log ends, from a clean stop until the next start.
	Stopped position `json:"stopped,omitzero"`
	// Floor is set while the member makes up for lost entries: see repair.go.
	Floor position `json:"floor,omitzero"`
	// Replacing is set from when the floor is stored until a new log is in place.
	Replacing bool `json:"replacing,omitempty"`
	// Bootstrap lets this member found an ensemble with a bare majority.
	Bootstrap bool `json:"bootstrap,omitempty"`
	// Seeded marks a member that is to found an ensemble with the state in its snapshot.
	Seeded bool `json:"seeded,omitempty"`
	// Resized is set once members have been added or removed, after which
	// neither Founders nor the configuration says whether this one is alone.
	Resized bool `json:"resized,omitempty"`
	// Cluster is empty until the member belongs to an ensemble. Raft does not
	// run before then, so a member without one has never voted.
	Cluster string `json:"cluster,omitempty"`
	// Founders is the first entry of the ensemble's log.
	Founders raft.Configuration `json:"founders"`
}

// alone reports whether this has always been a lone server.
func (i identity) alone() bool {
	return !i.Resized && len(i.Founders.Servers) == 1 && i.Founders.Servers[0].ID == i.ID
}

var identityBucket, identityKey = []byte("member"), []byte("identity")

// identityFile stores the identity. Its lock keeps a second server out of the
// directory.
type identityFile struct{ db *bbolt.DB }

func openIdentityFile(path string) (f identityFile, err error) {
	err = guarded(func() (err error) {
		f.db, err = bbolt.Open(path, fileMode, boltOptions)
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return f, errors.New("it is in use by another coordd")
	}
	return f, unreadable(path, err)
}

// unreadable names the file that an error is about.
func unreadable(path string, err error) error {
	if _, named := errors.AsType[*fs.PathError](err); err == nil || named {
		return err
	}
	return fmt.Errorf("%s cannot be read (%w); for a lone server, %s; otherwise, %s", filepath.Base(path), err, loneRecovery, memberRecovery)
}

// load returns the zero identity from a new file.
func (f identityFile) load() (self identity, err error) {
	err = unreadable(f.db.Path(), guarded(func() error {
		return f.db.View(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket(identityBucket)
			if bucket == nil {
				return nil
			}
			encoded, err := withoutSum(bucket.Get(identityKey))
			if err != nil {
				return err
			}
			return json.Unmarshal(encoded, &self)
		})
	}))
	if self.Format > dataFormat {
		err = fmt.Errorf("its data format, %d, is newer than this build's, %d; run a newer coordd", self.Format, dataFormat)
	}
	return self, err
}

func (f identityFile) save(self identity) error {
	encoded, err := json.Marshal(self)
	if err != nil {
		return err
	}
	return guarded(func() error {
		return f.db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(identityBucket)
			if err != nil {
				return err
			}
			return bucket.Put(identityKey, withSum(encoded))
		})
	})
}
