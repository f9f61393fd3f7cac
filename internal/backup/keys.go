// Package backup has the formats that the manager shares with vesper-backup, the program of a hosted control plane's Jobs.
package backup

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	// KeysFile holds Keys, in a Secret and in an archive.
	KeysFile    = "keys.json"
	keysVersion = 1
)

// Keys are all that a restore needs besides the snapshot.
type Keys struct {
	Version int `json:"version"`
	// Cluster is the Cluster's name.
	Cluster string `json:"cluster"`
	// Series starts the name of each of the cluster's snapshots.
	Series Series `json:"series"`
	// OwnsNumbered means that the files snapshot-N.db on the volume are this cluster's too.
	OwnsNumbered bool `json:"ownsNumbered,omitempty"`

	Host string `json:"host"`
	Port int32  `json:"port"`
	// KubernetesVersion is the newest that has served.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// CAs are by the end of their Secrets' names.
	CAs map[string]CA `json:"cas"`

	// Encryption has every key that Secrets were ever encrypted with, oldest first. A snapshot may need any of them.
	Encryption []EncryptionKey `json:"encryption"`
	// Rotation is the spec's text for which the newest was made.
	Rotation string `json:"rotation,omitempty"`
	// Writer names the key that encrypts, and is "" before the first does.
	Writer string `json:"writer,omitempty"`
	// Rewritten names the key and the restore for which every Secret has been written again.
	Rewritten string `json:"rewritten,omitempty"`
}

// CA is a copy of one of Cluster API's Secrets.
type CA struct {
	Cert []byte `json:"cert"`
	Key  []byte `json:"key"`
	// Generated means that it is not a user's.
	Generated bool `json:"generated,omitempty"`
}

// EncryptionKey is a key for the API server's secretbox provider.
type EncryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

// NewKeys has one encryption key, which is not in use yet.
func NewKeys(series Series, rotation string) Keys {
	return Keys{Version: keysVersion, Series: series}.Rotated(rotation)
}

// ParseKeys refuses a later format, of which it would drop fields.
func ParseKeys(text []byte) (keys Keys, _ error) {
	if err := json.Unmarshal(text, &keys); err != nil {
		return Keys{}, fmt.Errorf("%s: %w", KeysFile, err)
	}
	if keys.Version != keysVersion {
		return Keys{}, fmt.Errorf("%s has version %d, and this Vesper reads version %d", KeysFile, keys.Version, keysVersion)
	}
	if len(keys.Encryption) == 0 {
		return Keys{}, errors.New(KeysFile + " has no encryption key")
	}
	return keys, nil
}

// JSON is the content of KeysFile.
func (k Keys) JSON() []byte {
	text, _ := json.Marshal(k) //nolint:errchkjson // It has only plain values.
	return text
}

// Rotated has a further key. Its name is random, so that two copies of a cluster never give one name to two keys.
func (k Keys) Rotated(rotation string) Keys {
	name, secret := make([]byte, 6), make([]byte, 32)
	rand.Read(name)
	rand.Read(secret)
	k.Encryption = append(slices.Clone(k.Encryption), EncryptionKey{Name: hex.EncodeToString(name), Secret: secret})
	k.Rotation = rotation
	return k
}

// Newest names the key that is to encrypt.
func (k Keys) Newest() string { return k.Encryption[len(k.Encryption)-1].Name }

// Lacks returns the encryption keys that only other has.
func (k Keys) Lacks(other Keys) []EncryptionKey {
	return slices.DeleteFunc(slices.Clone(other.Encryption), func(theirs EncryptionKey) bool {
		return slices.ContainsFunc(k.Encryption, func(ours EncryptionKey) bool { return ours.Name == theirs.Name })
	})
}
