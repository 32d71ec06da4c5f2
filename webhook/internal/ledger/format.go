package ledger

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// The stored form. Other releases share it: see docs/ledger.md.
const (
	formatVersion = 1
	ledgerKey     = "ledger.json"
	checksumKey   = "crc32"
)

const (
	maxEntries = 1000
	// maxBytes is below the 1 MiB that a ConfigMap holds.
	maxBytes = 900 << 10
	// slackBytes stay free for the floor to grow in.
	slackBytes = 1 << 10
	// maxEntryBytes is what fits in a ledger that has no other entry.
	maxEntryBytes = maxBytes - 2*slackBytes
)

// Claims adapts state.Claims to a ledger that a later release writes too.
type Claims struct {
	state.Claims
	// Original is the stored text, if that has fields which this release does not know. It is written back as it is.
	Original jsontext.Value
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Claims) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &c.Claims, json.RejectUnknownMembers(true)) == nil {
		return nil
	}
	*c = Claims{Original: slices.Clone(text)}
	return json.Unmarshal(text, &c.Claims)
}

// MarshalJSONTo implements json.MarshalerTo.
func (c Claims) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if len(c.Original) > 0 {
		return encoder.WriteValue(c.Original)
	}
	return json.MarshalEncode(encoder, &c.Claims)
}

// Decode reads a ledger ConfigMap's data.
func Decode(data map[string]string) (*Ledger, error) {
	text := []byte(data[ledgerKey])
	ledger := &Ledger{}
	if data[checksumKey] != checksum(text) {
		return nil, errors.New("its checksum does not match")
	}
	if err := json.Unmarshal(text, ledger); err != nil {
		return nil, err
	}
	if ledger.Version != formatVersion {
		return nil, fmt.Errorf("it has format version %d, not %d", ledger.Version, formatVersion)
	}
	return ledger, nil
}

// Encode returns a ledger ConfigMap's data.
func (l *Ledger) Encode() (map[string]string, error) {
	l.Version = formatVersion
	text, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	if len(l.Entries) > maxEntries || len(text) > maxBytes {
		return nil, ErrFull
	}
	return map[string]string{ledgerKey: string(text), checksumKey: checksum(text)}, nil
}

func checksum(text []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(text)), 16) }

// sizeOf counts a separating comma. A value that cannot be encoded is left for Encode to report.
func sizeOf[T *Ledger | *Entry](value T) int {
	text, _ := json.Marshal(value)
	return len(text) + 1
}
