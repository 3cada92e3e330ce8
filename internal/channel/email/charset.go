package email

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

// go-message has one decoder for the whole process. Its own would build an index
// of IANA's names at every start.
func init() { message.CharsetReader = toUTF8 }

func toUTF8(charset string, text io.Reader) (io.Reader, error) {
	found := findCharset(strings.ToLower(charset))
	if found == nil || found == encoding.Replacement { // which stands for those that browsers refuse
		return nil, errors.New("unknown character set")
	}
	return found.NewDecoder().Reader(text), nil
}

// findCharset knows the character sets of the web, and those that only mail has.
func findCharset(label string) encoding.Encoding {
	switch label {
	case "utf-16":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case "hz-gb-2312":
		return simplifiedchinese.HZGB2312
	case "ansi_x3.110-1983":
		return charmap.ISO8859_1
	}
	if found, err := htmlindex.Get(label); err == nil {
		return found
	}
	number := strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(label, "ibm"), "cp"), "0")
	for _, page := range charmap.All {
		if name, ok := page.(fmt.Stringer); ok && strings.HasSuffix(name.String(), " Code Page "+number) {
			return page
		}
	}
	return nil
}
