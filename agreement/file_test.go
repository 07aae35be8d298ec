package agreement_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

func keyName(id did.DID) string {
	fixtures := map[string]string{"did:web:github.com:xeeban:a": "a", "did:web:github.com:emergent:praxis": "b"}
	if name, ok := fixtures[id.String()]; ok {
		return name
	}
	return id.String()
}

func keyOf(id did.DID) sign.Key {
	return sign.Key{ID: id.String() + "#key-1", Public: testutil.Signer(keyName(id)).Public()}
}

func pinned(id did.DID) ([]sign.Key, error) { return []sign.Key{keyOf(id)}, nil }

func signUnder(domain sign.Domain, terms *agreement.Terms, id did.DID) agreement.Signature {
	block := testutil.Must(sign.Sign(context.Background(), testutil.Signer(keyName(id)), keyOf(id).ID, domain, terms.Target()))
	return agreement.Signature{Participant: id, SignedAt: "2026-09-01T12:00:00.000Z", Signature: block.Signature, KeyID: block.KeyID}
}

func signedFile(terms *agreement.Terms, signers ...did.DID) string {
	var signatures []agreement.Signature
	for _, id := range signers {
		signatures = append(signatures, signUnder(sign.Agreement, terms, id))
	}
	return string(testutil.Must(agreement.Encode(terms, signatures)))
}

func dated(t testutil.TB, text string) *agreement.Terms {
	return testutil.Must(parse(t, text).Dated(noon))
}

func vectorFiles() (files [][]byte) {
	for _, name := range []string{"agreement/a/flyway/agreements/seed-testing-2026.yaml", "exit/b/flyway/agreements/split-testing.yaml"} {
		files = append(files, testutil.Must(os.ReadFile(testutil.Path("testdata/vectors/repos/"+name))))
	}
	return files
}

func TestVectorsVerifyAndEncodeAlike(t *testing.T) {
	for _, data := range vectorFiles() {
		f, err := agreement.Verify(data, pinned)
		testutil.Check(t, err)
		slices.Reverse(f.Signatures)
		if got := testutil.Must(agreement.Encode(f.Terms, f.Signatures)); !bytes.Equal(got, data) || len(f.Unsigned) > 0 {
			t.Errorf("unsigned %v; got\n%s\nwant\n%s", f.Unsigned, got, data)
		}
		saved, err := agreement.Verify([]byte("\ufeff"+strings.ReplaceAll(string(data), "\n", "\r\n")), pinned)
		if err != nil || saved.Digest != f.Digest {
			t.Errorf("with CRLF and a BOM: %v, %v", saved, err)
		}
	}
}

func TestUnknownKeysComeLastInUTF16Order(t *testing.T) {
	file := signedFile(dated(t, "\uff5e: 1\n😀: 2\nZone: 3\nprojectId: p\n"+typed), north, south)
	var keys []string
	for line := range strings.Lines(file) {
		if key, _, _ := strings.Cut(line, ":"); line[0] != ' ' && line[0] != '#' {
			keys = append(keys, key)
		}
	}
	want := "id schemaVersion createdAt participants driver purpose expectations decisionRule review exit state signatures " +
		"metrics projectId Zone rota 😀 \uff5e"
	if got := strings.Join(keys, " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestVerifyRefuses(t *testing.T) {
	terms := dated(t, typed)
	good := signedFile(terms, north, south)
	edited := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	signature := signUnder(sign.Agreement, terms, north).Signature
	for name, c := range map[string]struct {
		file, cause string
		also        error
	}{
		"edited term":       {edited("notice: 30", "notice: 3"), north.String(), sign.ErrInvalid},
		"added term":        {good + "extra: 1\n", north.String(), sign.ErrInvalid},
		"another key id":    {edited("#key-1", "#key-2"), "#key-2", sign.ErrInvalid},
		"padded signature":  {edited(signature, signature+"=="), north.String(), sign.ErrInvalid},
		"spare bits":        {edited(signature, signature[:85]+string(rune(signature[85]+1))), north.String(), sign.ErrInvalid},
		"another state":     {edited("state: agreed", "state: closed"), "state", nil},
		"no signer":         {signedFile(terms), "signatures", nil},
		"one signer twice":  {signedFile(terms, north, north), "twice", nil},
		"outside signer":    {signedFile(terms, north, south, west), "not a participant", nil},
		"unsigned field":    {edited("    signedAt", "    note: void\n    signedAt"), "nobody signed", nil},
		"date that is none": {edited("signedAt: 2026", "signedAt: x"), "signedAt", nil},
		"other YAML":        {"kind: tension\n", "participants", agreement.ErrNotAgreement},
		"not YAML":          {"a: [", "line", agreement.ErrNotAgreement},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := agreement.Verify([]byte(c.file), pinned)
			wantInvalid(t, err, c.cause)
			if c.also != nil && !errors.Is(err, c.also) {
				t.Errorf("%v is not %v", err, c.also)
			}
		})
	}
}

func TestFailureToFindKeysIsNoVerdict(t *testing.T) {
	away := errors.New("away")
	_, err := agreement.Verify(vectorFiles()[0], func(did.DID) ([]sign.Key, error) { return nil, away })
	if !errors.Is(err, away) || errors.Is(err, agreement.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestUnsignedParticipantsAreListed(t *testing.T) {
	terms := testutil.Must(testutil.Must(agreement.New(testutil.Draft("three", north, west, south))).Dated(noon))
	f, err := agreement.Verify([]byte(signedFile(terms, south, north)), pinned)
	if err != nil || !slices.Equal(f.Unsigned, []did.DID{west}) {
		t.Errorf("got %v, %v", f, err)
	}
}

func TestEncodeRefusesWhatCannotBeReadBack(t *testing.T) {
	d := testutil.Draft("long", north, south)
	d.Purpose = strings.Repeat("x", limits.Record)
	_, err := agreement.Encode(testutil.Must(agreement.New(d)), nil)
	wantInvalid(t, err, "limit")
}

func drawTerms(t *rapid.T) *agreement.Terms {
	d := testutil.Draft("drawn", north, south)
	d.CreatedAt = noon
	d.Purpose, d.Driver.Effect = testutil.Text().Draw(t, "purpose"), testutil.Text().Draw(t, "effect")
	d.Constraints = rapid.SliceOfN(testutil.Text(), 0, 3).Draw(t, "constraints")
	d.Term = &agreement.Term{Renewable: rapid.Bool().Draw(t, "renewable")}
	return testutil.Must(agreement.New(d))
}

// altered changes, adds or removes something at a random depth.
func altered(t *rapid.T, v any) any {
	switch v := v.(type) {
	case map[string]any:
		key := rapid.SampledFrom(append(slices.Sorted(maps.Keys(v)), "added")).Draw(t, "key")
		if old, ok := v[key]; ok && rapid.IntRange(0, 4).Draw(t, "remove") == 4 {
			delete(v, key)
		} else {
			v[key] = altered(t, old)
		}
		return v
	case []any:
		i := rapid.IntRange(0, len(v)).Draw(t, "item")
		if i == len(v) {
			return append(v, v[0])
		}
		v[i] = altered(t, v[i])
		return v
	case string:
		return v + rapid.SampledFrom([]string{"x", " ", "\n", "\u200b"}).Draw(t, "suffix")
	case bool:
		return !v
	default:
		return nil
	}
}

func TestChangingAnyTermBreaksBothSignatures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms := drawTerms(t)
		f, err := agreement.Verify([]byte(signedFile(terms, north, south)), pinned)
		testutil.Check(t, err)
		fields := terms.Map()
		delete(fields, "state") // the one field that signing sets
		fields, _ = altered(t, fields).(map[string]any)
		fields["state"] = "agreed"
		for _, s := range f.Signatures {
			fields["signatures"] = []agreement.Signature{s}
			_, err := agreement.Verify(testutil.Must(json.Marshal(fields)), pinned)
			if !errors.Is(err, agreement.ErrInvalid) {
				t.Fatalf("the signature of %s survived: %v", s.Participant, err)
			}
			delete(fields, "signatures")
			err = keyOf(s.Participant).Verify(sign.Agreement, testutil.Must(json.Marshal(fields)), sign.NewBlock(s.KeyID, sign.Agreement, s.Signature))
			if !errors.Is(err, sign.ErrInvalid) {
				t.Fatalf("the signature of %s covers the changed terms: %v", s.Participant, err)
			}
		}
	})
}

func TestSignatureIsUselessUnderAnotherDomain(t *testing.T) {
	others := []sign.Domain{
		sign.EntityStatement, sign.Recognition, sign.Unrecognition, sign.Tension, sign.Proposal, sign.Respond, sign.Exit, sign.Archive,
	}
	rapid.Check(t, func(t *rapid.T) {
		terms, other := drawTerms(t), rapid.SampledFrom(others).Draw(t, "domain")
		s := signUnder(sign.Agreement, terms, north)
		for _, label := range []sign.Domain{sign.Agreement, other} {
			if err := keyOf(north).Verify(other, terms.Target(), sign.NewBlock(s.KeyID, label, s.Signature)); !errors.Is(err, sign.ErrInvalid) {
				t.Fatalf("as %s: %v", other, err)
			}
		}
		file := testutil.Must(agreement.Encode(terms, []agreement.Signature{s, signUnder(other, terms, south)}))
		if _, err := agreement.Verify(file, pinned); !errors.Is(err, sign.ErrInvalid) {
			t.Fatalf("with a signature for %s: %v", other, err)
		}
	})
}

// Whatever parses can be signed and read back, and whatever verifies says what was signed.
func FuzzParseAndVerify(f *testing.F) {
	signed := map[string]bool{}
	f.Add([]byte(typed))
	f.Add(testutil.Must(parse(f, typed).MarshalJSON()))
	for _, data := range vectorFiles() {
		f.Add(data)
		signed[testutil.Must(sign.Digest(testutil.Must(agreement.Verify(data, pinned)).Terms.Target()))] = true
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := agreement.Verify(data, pinned); err != nil {
			wantInvalid(t, err)
		} else if !signed[testutil.Must(sign.Digest(file.Terms.Target()))] {
			t.Fatalf("nobody signed\n%s", file.Terms)
		}
		terms, err := agreement.Parse(data)
		if err != nil {
			wantInvalid(t, err)
			return
		}
		terms = testutil.Must(terms.Dated(noon))
		encoded, err := agreement.Encode(terms, []agreement.Signature{signUnder(sign.Agreement, terms, terms.Participants()[0])})
		if err != nil {
			wantInvalid(t, err, "limit")
			return
		}
		file, err := agreement.Verify(encoded, pinned)
		testutil.Check(t, err)
		want, got := terms.Map(), file.Terms.Map()
		want["state"], want["signatures"] = "agreed", got["signatures"]
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got\n%s\nwant\n%s", file.Terms, terms)
		}
	})
}
