package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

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
func (self identity) alone() bool {
	return !self.Resized && len(self.Founders.Servers) == 1 && self.Founders.Servers[0].ID == self.ID
}

var identityBucket, identityKey = []byte("member"), []byte("identity")

// identityFile stores the identity. Its lock keeps a second server out of the
// directory.
type identityFile struct{ db *bbolt.DB }

// boltOptions makes opening a locked file fail instead of waiting for ever. The
// short wait lets a server that was just killed finish dying.
var boltOptions = &bbolt.Options{Timeout: time.Second}

func openIdentityFile(path string) (identityFile, error) {
	db, err := bbolt.Open(path, fileMode, boltOptions)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("it is in use by another coordd")
	}
	return identityFile{db}, err
}

// load returns the zero identity from a new file.
func (f identityFile) load() (self identity, err error) {
	err = f.db.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket(identityBucket); bucket != nil {
			return json.Unmarshal(bucket.Get(identityKey), &self)
		}
		return nil
	})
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
	return f.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(identityBucket)
		if err != nil {
			return err
		}
		return bucket.Put(identityKey, encoded)
	})
}
