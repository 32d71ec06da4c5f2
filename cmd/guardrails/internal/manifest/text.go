package manifest

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

// Text returns data as UTF-8 with LF line ends and no byte order marks. It reads UTF-16 and UTF-32, which is what
// redirection writes in Windows PowerShell.
func Text(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) || bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return nil, errors.New("this is a compressed file; unpack it first")
	}
	if wide := wideEncoding(data); wide != nil {
		if len(data)%2 != 0 {
			return nil, errors.New("this looks like UTF-16 that is cut short or mixed with UTF-8; save it again as UTF-8")
		}
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("converting to UTF-8: %w", err)
		}
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	// Files that were joined end to end have a mark at the start of each part.
	for _, lineEnd := range []string{"\r\n", "\r", "\n" + byteOrderMark} {
		if bytes.Contains(data, []byte(lineEnd)) {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}
	return data, nil
}

// wideEncoding goes by the byte order mark or, as the YAML specification does, by the zeros in a first ASCII character.
func wideEncoding(data []byte) encoding.Encoding {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
