package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// Stdin is the file name of documents that came from standard input.
const Stdin = "<stdin>"

// inMemory is how much of a pipe is held in memory before its length is known.
const inMemory = 16 << 20

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB; split it into several files", MaxFileBytes>>20)

// Load returns the display name and the bytes of one file, or of stdin for "-", within MaxFileBytes.
func Load(path string, stdin io.Reader) (name string, data []byte, err error) {
	if path == "-" {
		data, err = readWithin(stdin)
		return Stdin, data, err
	}
	file, err := os.Open(path)
	if err != nil {
		return path, nil, err
	}
	defer file.Close()
	data, err = readWithin(file)
	return path, data, err
}

func readWithin(source io.Reader) ([]byte, error) {
	if file, ok := source.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return readSized(file, info.Size())
		}
	}
	head, err := io.ReadAll(io.LimitReader(source, inMemory))
	if err != nil || len(head) < inMemory {
		return head, err
	}
	spool, err := os.CreateTemp("", "guardrails-")
	if err != nil {
		return nil, fmt.Errorf("input of more than %d MiB passes through a temporary file: %w", inMemory>>20, err)
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	rest, err := io.Copy(spool, io.LimitReader(source, MaxFileBytes+1-inMemory))
	if err != nil {
		return nil, err
	}
	return readSized(io.MultiReader(bytes.NewReader(head), io.NewSectionReader(spool, 0, rest)), inMemory+rest)
}

func readSized(source io.Reader, size int64) ([]byte, error) {
	if size > MaxFileBytes {
		return nil, errTooLarge
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(source, MaxFileBytes+1)); buffer.Len() <= MaxFileBytes {
		return buffer.Bytes(), err
	}
	return nil, errTooLarge
}
