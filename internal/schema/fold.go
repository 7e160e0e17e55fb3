package schema

import (
	"bytes"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// asciiSpellings covers the Latin letters and the punctuation that Unicode does not decompose.
var asciiSpellings = strings.NewReplacer(strings.Fields(`ß ss ẞ SS æ ae Æ AE œ oe Œ OE ø o Ø O đ d Đ D ð d Ð D þ th Þ TH ł l Ł L
	ħ h Ħ H ŧ t Ŧ T ŋ n Ŋ N ı i ĸ q ƒ f ə a Ə A ‘ ' ’ ' ‚ ' ‹ ' › ' “ " ” " „ " « " » " ‐ - ‒ - – - — - ⁄ /`)...)

// Fold returns text in the form that the index compares: in lower case unless it is case_sensitive, composed if it has
// the option normalize, and in plain letters if it has the option ascii.
func (i *Index) Fold(text []byte) []byte {
	if len(i.Options) == 0 || len(text) == 0 {
		return text
	}
	if strings.EqualFold(i.Options["case_sensitive"], "false") {
		text = bytes.ToLower(text)
	}
	if strings.EqualFold(i.Options["normalize"], "true") {
		text = norm.NFC.Bytes(text)
	}
	if strings.EqualFold(i.Options["ascii"], "true") {
		text, _, _ = transform.Bytes(transform.Chain(norm.NFKD, runes.Remove(runes.In(unicode.Mn))), text)
		text = []byte(asciiSpellings.Replace(string(text)))
	}
	return text
}
