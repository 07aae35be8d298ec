package people_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestARuleIsItsJSONAndItsDigest(t *testing.T) {
	rule := testutil.RuleOf(2, bob, ann)
	list := fmt.Sprintf(`[{"name":"ann","keys":[%q]},{"name":"bob","keys":[%q]}]`, keyOf("ann"), keyOf("bob"))
	text := `{"required":2,"people":` + list + `}`
	if got := string(must(json.Marshal(rule))); got != text {
		t.Errorf("got %s, want %s", got, text)
	}
	if want := must(sign.Digest([]byte(text))); rule.Digest() != want {
		t.Errorf("the digest is %s, want %s", rule.Digest(), want)
	}
	for _, spelling := range []string{text, "{\n \"people\": " + list + ",\n \"required\": 2.0\n}"} {
		var read people.Rule
		testutil.Check(t, json.Unmarshal([]byte(spelling), &read))
		if read.Digest() != rule.Digest() || read.Required() != 2 || !reflect.DeepEqual(read.People(), rule.People()) {
			t.Errorf("%s was read as %s", spelling, must(read.MarshalJSON()))
		}
	}
}

func TestAFieldThatWeDoNotKnowIsKeptAndDigested(t *testing.T) {
	plain := testutil.RuleOf(1, ann)
	text := `{"later":true,` + string(must(plain.MarshalJSON()))[1:]
	var rule people.Rule
	testutil.Check(t, rule.UnmarshalJSON([]byte(text)))
	if got := string(must(rule.MarshalJSON())); got != text || rule.Digest() == plain.Digest() {
		t.Errorf("got %s with the digest %s", got, rule.Digest())
	}
}

func TestOnlyWhatARuleSaysChangesItsDigest(t *testing.T) {
	a, b, c := keyOf("a"), keyOf("b"), keyOf("c")
	digest := func(required int, all ...people.Person) string { return must(people.NewRule(all, required)).Digest() }
	base := digest(1, person("ann", a, b), person("bob", c))
	if got := digest(1, person("bob", c), person("ann", b, a, b)); got != base {
		t.Error("the order, or a repeated key, changed the digest")
	}
	for change, got := range map[string]string{
		"number": digest(2, person("ann", a, b), person("bob", c)),
		"name":   digest(1, person("anna", a, b), person("bob", c)),
		"keys":   digest(1, person("ann", a), person("bob", c)),
		"holder": digest(1, person("ann", a), person("bob", b, c)),
	} {
		if got == base {
			t.Errorf("a change of %s left the digest as it was", change)
		}
	}
}

func TestARuleSharesNoMemoryWithItsCaller(t *testing.T) {
	given := []people.Person{person("bob", keyOf("b"), keyOf("a")), person("ann", keyOf("c"))}
	before := fmt.Sprint(given)
	rule := must(people.NewRule(given, 1))
	if fmt.Sprint(given) != before {
		t.Error("NewRule changed its argument")
	}
	want := fmt.Sprint(rule.People(), string(must(rule.MarshalJSON())))
	given[0].Keys[0], rule.People()[0].Keys[0], must(rule.MarshalJSON())[0] = "", "", 0
	if fmt.Sprint(rule.People(), string(must(rule.MarshalJSON()))) != want {
		t.Error("the caller changed the rule")
	}
}

func TestTheEmptyRuleRequiresNothing(t *testing.T) {
	var read people.Rule
	testutil.Check(t, read.UnmarshalJSON([]byte("{}")))
	for _, rule := range []*people.Rule{nil, {}, &read, must(people.NewRule(nil, 0))} {
		text := string(must(rule.MarshalJSON()))
		if rule.Required() != 0 || rule.Digest() != "" || len(rule.People()) > 0 || text != "{}" {
			t.Errorf("%v is not empty", rule)
		}
		tally := rule.Count(statement, []people.Approval{ann.Sign(statement)})
		if !tally.Enough() || tally.Names != nil {
			t.Errorf("got %v", tally)
		}
		if _, err := rule.Verify(ann.Sign(statement)); !errors.Is(err, people.ErrStranger) {
			t.Errorf("got %v, want ErrStranger", err)
		}
	}
}

func TestAMistakenRuleIsRefused(t *testing.T) {
	type list = []people.Person
	a, b := keyOf("a"), keyOf("b")
	modulus := "\x00" + string(rsaKey().N.Bytes())
	for _, c := range []struct {
		all      list
		required int
		cause    string
	}{
		{nil, 1, "names nobody"},
		{list{person("ann", a)}, 0, "from 1 to 1"},
		{list{person("ann", a)}, -1, "from 1 to 1"},
		{list{person("ann", a, b)}, 2, "from 1 to 1"},
		{list{person("ann")}, 1, "keys must not be an empty list"},
		{list{person(" ", a)}, 1, "blank"},
		{list{person("ann,bob", a)}, 1, "comma"},
		{list{person("ann\x1b[2J", a)}, 1, "cannot be shown"},
		{list{person("ann\xff", a)}, 1, "cannot be shown"},
		{list{person(strings.Repeat("n", limits.PersonName+1), a)}, 1, "over 128 bytes"},
		{list{person("ann", a), person("ann", b)}, 1, `"ann" twice`},
		{list{person("ann", a), person("Ann", b)}, 1, "look alike"},
		{list{person("ann", a), person("\u0430nn", b)}, 1, "look alike"},
		{list{person("ann", a), person("bob", b, a)}, 1, "the same key"},
		{list{ann.Entry(), person("bob", spell(hardwareEd25519("person:ann", "ssh:", 0).public))}, 1, "the same key"},
		{list{
			person("ann", spell(wire("ssh-rsa", "\x03", modulus))),
			person("bob", spell(wire("ssh-rsa", "\x05", modulus))),
		}, 1, "the same key"},
		{crowd(limits.People+1, 1), 1, "more than 50 people"},
		{crowd(1, limits.PersonKeys+1), 1, "more than 5 keys"},
	} {
		_, err := people.NewRule(c.all, c.required)
		wantInvalid(t, err, c.cause)
	}
}

func TestAKeyThatCannotApproveIsRefused(t *testing.T) {
	good := keyOf("a")
	for key, cause := range map[string]string{
		good + " comment":           "not base64 alone",
		good + "\n":                 "as ssh-keygen writes one",
		good[:len(good)-4]:          "cut short",
		good[len("ssh-ed25519 "):]:  "does not start with a type",
		"ssh-rsa" + good[11:]:       "not a key of the type ssh-rsa",
		"ssh-xmss@openssh.com AAAA": "must be ssh-ed25519,",
		strings.Repeat(good, 40):    "over 3072 bytes",

		spell(wire("ssh-rsa", "\x03", strings.Repeat("\x7f", 256))): "2047 bits",
		spell(wire("ssh-rsa", "\x03", strings.Repeat("\x81", 300))): "as ssh-keygen writes one", // It is negative.
		spell(hardwareEd25519("a", "ssh:\x00a", touched).public):    "as ssh-keygen writes one",
		spell(hardwareECDSA("ssh:\x00a", touched).public):           "as ssh-keygen writes one",

		"ssh-ed25519 " + base64.StdEncoding.EncodeToString(wire("\x1b[2J")): "damaged",
	} {
		_, err := people.NewRule([]people.Person{person("ann", key)}, 1)
		wantInvalid(t, err, cause)
		if strings.Contains(fmt.Sprint(err), "\x1b") {
			t.Errorf("%q drives the terminal", err)
		}
	}
}

func TestMistakenJSONIsRefused(t *testing.T) {
	one := fmt.Sprintf(`{"name":"ann","keys":[%q]}`, keyOf("ann"))
	for text, cause := range map[string]string{
		`null`:                                 "missing",
		`[]`:                                   "must be a map",
		`{"required":1}`:                       "people is missing",
		`{"required":0,"people":[]}`:           "names nobody",
		`{"required":1,"people":["ann"]}`:      "must be a map",
		`{"people":[ANN]}`:                     "required is missing",
		`{"required":"1","people":[ANN]}`:      "must be a number",
		`{"required":0.5,"people":[ANN]}`:      "not 0.5",
		`{"required":1e300,"people":[ANN]}`:    "from 1 to 1",
		`{"required":1,"people":[ANN,ANN]}`:    "twice",
		`{"required":1,"people":[{"keys":1}]}`: "name is missing",

		`{"required":1,"people":[{"name":"ann","keys":[1]}]}`: "must be text",
		`{"required":2,"required":1,"people":[ANN]}`:          "required",
	} {
		rule := new(people.Rule)
		wantInvalid(t, rule.UnmarshalJSON([]byte(strings.ReplaceAll(text, "ANN", one))), cause)
		if len(rule.People()) > 0 {
			t.Errorf("%s left part of a rule", text)
		}
	}
}

func TestTheLargestRuleFitsItsLimits(t *testing.T) {
	all := crowd(limits.People, limits.PersonKeys)
	var file strings.Builder
	for i := range all {
		all[i].Name += strings.Repeat("n", limits.PersonName-len(all[i].Name))
		for k := range all[i].Keys {
			modulus := fmt.Sprintf("\x00\xff%02d%d%s", i, k, strings.Repeat("\xff", 16384/8-4))
			all[i].Keys[k] = spell(wire("ssh-rsa", "\x01\x00\x01", modulus))
			fmt.Fprintln(&file, all[i].Name, `namespaces="git,flyway"`, all[i].Keys[k], "a comment")
		}
		slices.Sort(all[i].Keys)
	}
	rule := must(people.NewRule(must(people.ParseAllowedSigners([]byte(file.String()))), limits.People))
	var read people.Rule
	testutil.Check(t, read.UnmarshalJSON(must(rule.MarshalJSON())))
	if !reflect.DeepEqual(read.People(), all) {
		t.Error("the people changed on the way")
	}
}

func TestInputPastTheLimitsIsRefusedQuickly(t *testing.T) {
	huge := strings.Repeat(ann.Line(), 1<<18)
	data, many := []byte(huge), slices.Repeat([]people.Person{ann.Entry()}, 1<<18)
	manyKeys := `{"required":1,"people":[{"name":"ann","keys":[` +
		strings.Repeat(`"`+keyOf("ann")+`",`, 10_000) + `""]}]}`
	for cause, try := range map[string]func() error{
		"over 1048576 bytes":  func() error { _, err := people.ParseAllowedSigners(data); return err },
		"too large":           func() error { return new(people.Rule).UnmarshalJSON(data) },
		"more than 5 keys":    func() error { return new(people.Rule).UnmarshalJSON([]byte(manyKeys)) },
		"more than 50 people": func() error { _, err := people.NewRule(many, 1); return err },
		"over 8192 bytes": func() error {
			_, err := testutil.RuleOf(1, ann).Verify(people.Approval{Signature: huge})
			return err
		},
	} {
		start := time.Now()
		if err := try(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		if took := time.Since(start); took > 2*time.Second {
			t.Errorf("%q took %v", cause, took)
		}
	}
}

func FuzzRuleJSON(f *testing.F) {
	f.Add([]byte("{}"))
	f.Add(must(testutil.RuleOf(2, ann, bob, cy).MarshalJSON()))
	for _, d := range devices() {
		f.Add(must(d.rule().MarshalJSON()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var rule, again people.Rule
		if err := rule.UnmarshalJSON(data); err != nil {
			wantInvalid(t, err, "")
			return
		}
		testutil.Check(t, again.UnmarshalJSON(must(rule.MarshalJSON())))
		if again.Digest() != rule.Digest() || !reflect.DeepEqual(again.People(), rule.People()) {
			t.Fatal("the rule changed when it was written and read")
		}
		if size := len(rule.People()); rule.Required() > size || rule.Count(statement, nil).Enough() != (size == 0) {
			t.Fatalf("it requires %d of %d people", rule.Required(), size)
		}
	})
}
