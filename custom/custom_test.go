package custom_test

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestWhatWouldNotArriveExactlyIsRefused(t *testing.T) {
	var deep any = 1
	for range 17 {
		deep = map[string]any{"in": deep}
	}
	type loop struct{ Next *loop }
	endless := &loop{}
	endless.Next = endless
	for naming, v := range map[string]any{
		`"a.1" is the number "9007199254740992"`: map[string]any{"a": []int64{1, 1 << 53}},
		`"-9007199254740993"`:                    map[string]int64{"n": -(1<<53 + 1)},
		`"18446744073709551615"`:                 map[string]uint64{"n": math.MaxUint64},
		`"0.12345678901234567890123"`:            map[string]json.Number{"n": "0.12345678901234567890123"},
		`"1e-999999999"`:                         map[string]json.Number{"n": "1e-999999999"},
		"NaN":                                    map[string]float64{"n": math.NaN()},
		"+Inf":                                   map[string]float64{"n": math.Inf(1)},
		"not valid UTF-8":                        map[string]string{"s": "\xff"},
		"text in them":                           map[string]int{"\xff": 1},
		"chan":                                   map[string]any{"c": make(chan int)},
		"cycle":                                  endless,
		"a struct or a map":                      []int{1},
		"more than 16 deep":                      deep,
		"the limit is 65536":                     map[string]string{"s": strings.Repeat("a", 64<<10)},
		`"k"`:                                    json.RawMessage(`{"k":1,"k":2}`),
	} {
		if _, err := custom.New(v); !errors.Is(err, custom.ErrInvalid) || !strings.Contains(err.Error(), naming) {
			t.Errorf("got %v, want an error with %s", err, naming)
		}
	}
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	type value struct {
		Safe   int64
		Large  uint64 `json:",string"`
		Small  float32
		Tenth  float64
		At     time.Time
		Bytes  []byte
		Texts  []string
		Absent *int
		Cases  map[string]int
	}
	sent := value{
		-(1<<53 - 1), math.MaxUint64, 1e-7, 0.1, time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), []byte{0xff},
		[]string{"\ufffd", `\ufffd`, "<&>\u2028", ""}, nil, map[string]int{"a": 1, "A": 2},
	}
	var got value
	if err := testutil.Must(custom.New(sent)).Decode(&got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v: %v", got, err)
	}
}

func TestFieldsAreEqualIfTheyHoldTheSame(t *testing.T) {
	if testutil.Must(custom.New(struct{ B, A int }{2, 1})) != testutil.Must(custom.New(map[string]float64{"A": 1, "B": 2})) {
		t.Error("the order of the keys counts")
	}
	for _, none := range []any{nil, struct{}{}, map[string]int(nil), custom.Fields{}} {
		kept := struct{ N int }{1}
		if f := testutil.Must(custom.New(none)); !f.IsZero() || f.Decode(&kept) != nil || kept.N != 1 {
			t.Errorf("%#v gives %q", none, f)
		}
	}
}

func TestDecodeRefusesWhatItCannotGiveExactly(t *testing.T) {
	for text, naming := range map[string]string{
		`{"amount":1,"Amount":1000}`:            "letter case",
		`{"items":[{"amount":1,"AMOUNT":100}]}`: "letter case",
		`{"amount":1.5}`:                        "amount",
		`{"amount":9007199254740993}`:           "2^53-1",
	} {
		var f custom.Fields
		testutil.Check(t, json.Unmarshal([]byte(text), &f))
		var into struct {
			Amount int64                  `json:"amount"`
			Items  []struct{ Amount int } `json:"items"`
		}
		if err := f.Decode(&into); !errors.Is(err, custom.ErrInvalid) || !strings.Contains(err.Error(), naming) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
