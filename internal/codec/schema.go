package codec

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// kind is a scalar's type in the YAML 1.2 core schema, spelled as its tag.
type kind string

const (
	kindNull  kind = "!!null"
	kindBool  kind = "!!bool"
	kindInt   kind = "!!int"
	kindFloat kind = "!!float"
	kindText  kind = "!!str"
)

// kindOf says what s means when it has neither quotes nor a tag.
func kindOf(s string) kind {
	switch s {
	case "", "~", "null", "Null", "NULL":
		return kindNull
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return kindBool
	case ".nan", ".NaN", ".NAN":
		return kindFloat
	}
	if s[0] > '9' {
		return kindText
	}
	if digits, ok := strings.CutPrefix(s, "0x"); ok && only(digits, "0123456789abcdefABCDEF") {
		return kindInt
	}
	if digits, ok := strings.CutPrefix(s, "0o"); ok && only(digits, "01234567") {
		return kindInt
	}
	return kindOfDecimal(unsigned(s))
}

func kindOfDecimal(s string) kind {
	if s == ".inf" || s == ".Inf" || s == ".INF" {
		return kindFloat
	}
	rest, whole := skipDigits(s)
	if whole && rest == "" {
		return kindInt
	}
	fraction := false
	if after, ok := strings.CutPrefix(rest, "."); ok {
		rest, fraction = skipDigits(after)
	}
	if !whole && !fraction {
		return kindText
	}
	if rest == "" || (rest[0] == 'e' || rest[0] == 'E') && only(unsigned(rest[1:]), "0123456789") {
		return kindFloat
	}
	return kindText
}

func skipDigits(s string) (rest string, found bool) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[i:], i > 0
}

// only reports whether s is not empty, and has only characters from alphabet.
func only(s, alphabet string) bool {
	return s != "" && strings.TrimLeft(s, alphabet) == ""
}

func unsigned(s string) string {
	if s != "" && (s[0] == '+' || s[0] == '-') {
		return s[1:]
	}
	return s
}

// typePlain gives an unquoted scalar its value.
func typePlain(s string) (any, error) {
	switch kindOf(s) {
	case kindText:
		return s, nil
	case kindNull:
		return nil, nil
	case kindBool:
		return s[0] == 't' || s[0] == 'T', nil
	default:
		f, ok := number(s)
		if !ok {
			return nil, fmt.Errorf("%s is not a finite number: put quotes around it if it is text", excerpt(s))
		}
		return f, nil
	}
}

// number converts a core schema number, and reports whether it is finite.
func number(s string) (float64, bool) {
	if digits, ok := strings.CutPrefix(s, "0o"); ok {
		// big.Int is quadratic, and no float64 has this many octal digits.
		const most = 342
		digits = strings.TrimLeft(digits, "0")
		if len(digits) > most {
			return 0, false
		}
		n, _ := new(big.Int).SetString("0"+digits, 8)
		f, _ := n.Float64()
		return f, !math.IsInf(f, 0)
	}
	if strings.HasPrefix(s, "0x") {
		s += "p0"
	}
	f, err := strconv.ParseFloat(s, 64) // refuses .inf and .nan too
	return f, err == nil
}

// typeTagged gives a scalar with an explicit tag its value.
func typeTagged(tag kind, s string) (any, error) {
	switch found := kindOf(s); {
	case tag == kindText:
		return s, nil
	case tag == found, tag == kindFloat && found == kindInt:
		return typePlain(s)
	case tag == kindNull, tag == kindBool, tag == kindInt, tag == kindFloat:
		return nil, fmt.Errorf("%s is not a valid %s", excerpt(s), tag)
	default:
		return nil, badTag(string(tag))
	}
}

func badTag(tag string) error {
	return fmt.Errorf(`the tag %s is not allowed here: put quotes around text that starts with "!"`, excerpt(tag))
}
