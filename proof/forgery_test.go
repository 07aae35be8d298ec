package proof_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

// closed returns an export that has every kind of content, and its two signers.
func closed(t testing.TB) (export []byte, a, b group) {
	all := groups(t, "a", "b")
	a, b = all[0], all[1]
	a.agree("deal", "", b)
	b.rotate(flyway.RotateOptions{})
	a.follow(b)
	b.leave("deal", a)
	return must(a.Export(t.Context(), "deal", &flyway.ExportOptions{Signals: true})), a, b
}

func refused(t *testing.T, export []byte, cause string) {
	t.Helper()
	if _, err := proof.Verify(t.Context(), export); !errors.Is(err, proof.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("want a refusal with %q, got %v", cause, err)
	}
}

func asJSON(key sign.Key) document {
	return document{"verificationKeyId": key.ID, "publicKey": document{"kty": "OKP", "crv": "Ed25519", "x": record.JWK(key.Public).Text("x")}}
}

func TestEditsAreRefusedAndMailIsNot(t *testing.T) {
	t.Parallel()
	export, _, _ := closed(t)
	for _, same := range [][]byte{
		append([]byte("\ufeff"), bytes.ReplaceAll(export, []byte("\n"), []byte("\r\n"))...),
		must(json.Marshal(open(export))), // on one line, with the keys sorted
	} {
		if p, err := proof.Verify(t.Context(), same); err != nil || p.EffectiveState != proof.Closed {
			t.Errorf("a copy: %v", err)
		}
	}
	for i := 0; i < len(export)-1; i += 13 {
		edited := bytes.Clone(export)
		edited[i] ^= 1
		refused(t, edited, "")
		if i > 40 {
			refused(t, export[:i], "cut short")
		}
	}
	for _, edit := range []func(document){
		func(d document) { d["signals"] = d.list("signals")[:2] },
		func(d document) { d["note"] = "added" },
	} {
		d := open(export)
		edit(d)
		refused(t, must(json.Marshal(d)), "was edited")
	}
	refused(t, bytes.Replace(export, []byte("signedAt: 2"), []byte("signedAt: 1"), 1), "was edited")
	refused(t, bytes.Replace(export, []byte(`"signature": {`), []byte(`"signature": {"note": 1,`), 1), "exactly five")
	refused(t, bytes.Replace(export, []byte("export-v0"), []byte("export-v9"), 1), "flyway-export-v0")
	refused(t, append(bytes.Clone(export), export...), "damaged")
	refused(t, append(bytes.Clone(export), make([]byte, proof.MaxSize)...), "limit of 64 MiB")
	refused(t, []byte(`{"schema":"flyway-export-v0","a":[`+strings.Repeat("0,", 200_000)+"0]}"), "100000 values")
}

// A lie is an edit that a dishonest exporter makes to the export from [closed], before it signs.
type lie struct {
	name, cause string
	edit        func(document)
}

func lies(a, b group) []lie {
	swap := func(list []any, i int, from, to string) {
		text, _ := list[i].(string)
		list[i] = strings.Replace(text, from, to, 1)
	}
	return []lie{
		{"changed-terms", "agreements[0]", func(d document) { swap(d.list("agreements"), 0, "Mends it", "Pays us") }},
		{"changed-exit", "bad-signature", func(d document) { swap(d.list("signals"), 2, "We leave", "We hate") }},
		{"answer-without-subject", "unknown-subject", func(d document) { d["signals"] = d.list("signals")[1:] }},
		{"repeated-signal", "repeats the id", func(d document) { d["signals"] = append(d.list("signals"), d.list("signals")[0]) }},
		{"repeated-identity", "repeats did:web", func(d document) { d["identities"] = append(d.list("identities"), d.identity(b)) }},
		{"missing-vouch-part", "is left out", func(d document) { d.identity(b)["vouchParts"] = document{} }},
		{"wrong-vouch-part", "holds a wrong part", func(d document) { d.identity(b)["vouchParts"] = document{"x": ""} }},
		{"changed-statement", "statements[0]", func(d document) { swap(d.identity(b).list("statements"), 0, `"b"`, `"The Bank"`) }},
		{"key-not-of-history", "ends in another", func(d document) { d.identity(b)["key"] = d.identity(a)["key"] }},
		{"enclosed-is-no-ending", "enclosed[0]", func(d document) { d["enclosed"] = d.list("signals")[:1] }},
		{"agreed-on-its-word", "notInForce.state", func(d document) { d["notInForce"] = document{"state": "agreed", "digest": a.digest("deal")} }},
		{"names-other-terms", "does not hold", func(d document) { d["agreement"] = document{"id": "other", "digest": "x"} }},
	}
}

func TestTheExportersSignatureMakesNothingElseTrue(t *testing.T) {
	t.Parallel()
	export, a, b := closed(t)
	must(proof.Verify(t.Context(), a.resign(open(export))))
	for _, lie := range lies(a, b) {
		d := open(export)
		lie.edit(d)
		refused(t, a.resign(d), lie.cause)
	}
}

func TestAForgedHistoryCannotBorrowAFingerprint(t *testing.T) {
	t.Parallel()
	// The impostor has b's DID and a key of its own, and a is in on it.
	all, b := groups(t, "a", "b"), groups(t, "b")[0].identity()
	a, impostor := all[0], all[1]
	impostor.rotate(flyway.RotateOptions{})
	a.follow(impostor)
	a.agree("deal", "", impostor)
	_, statement := b.Files()
	forgedKey := impostor.identity().Key()
	unendorsed := must(keyring.Start(b.DID(), b.Key()).Append(t.Context(), keyring.Change{
		At: time.Now(), Reason: keyring.Lost, Signer: impostor.signer(), KeyID: forgedKey.ID,
	}))
	mark := keyring.Signed{Key: forgedKey, Digest: must(a.Agreement(t.Context(), "deal")).Terms.Digest()}.Mark()
	for name, forge := range map[string]func(document){
		"as the key before its own": func(id document) { id["keyHistory"] = string(must(unendorsed.File(keyring.Pending{}))) },
		"as another key":            func(id document) { id["otherKeys"] = []any{asJSON(b.Key())} },
		"with its own as a stolen key": func(id document) {
			delete(id, "keyHistory")
			id["key"], id["held"] = asJSON(b.Key()), []any{mark.String()}
			id["formerHistories"] = []any{document{"key": asJSON(forgedKey), "stolenFrom": 0}}
		},
		"with its own as a former key": func(id document) {
			delete(id, "keyHistory")
			id["key"], id["otherKeys"], id["held"] = asJSON(b.Key()), []any{asJSON(forgedKey)}, []any{mark.String()}
		},
	} {
		d := open(a.export("deal"))
		forge(d.identity(impostor))
		d.identity(impostor)["statements"] = []any{string(statement)}
		p := must(proof.Verify(t.Context(), a.resign(d)))
		if p.Valid && strings.HasPrefix(name, "with its own") {
			t.Errorf("%s: it is valid", name)
		}
		if signerOf(p, impostor).Fingerprint == b.Fingerprint() {
			t.Errorf("%s: it shows b's fingerprint", name)
		}
		for _, err := range []error{
			p.CheckFingerprint(b.DID(), b.Fingerprint()), p.CheckFingerprint(b.DID(), b.History()[0].PublicKey), p.CheckIdentity(t.Context(), b),
		} {
			if !errors.Is(err, proof.ErrUnconfirmed) || signerOf(p, impostor).Confirmed {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestAStrangerCannotSignInTheExportersPlace(t *testing.T) {
	t.Parallel()
	export, a, _ := closed(t)
	forger, keyID := newSigner(), a.DID().String()+"#key-2"
	history := must(keyring.Start(a.DID(), a.identity().Key()).Append(t.Context(), keyring.Change{At: time.Now(), Reason: keyring.Lost, Signer: forger, KeyID: keyID}))
	d := open(export)
	id := d.identity(a)
	id["keyHistory"] = string(must(history.File(keyring.Pending{})))
	id["key"] = asJSON(history.Head().Key)
	id["held"] = []any{keyring.Signed{Key: a.identity().Key(), Digest: must(a.Agreement(t.Context(), "deal")).Terms.Digest()}.Mark().String()}
	d["signals"] = []any{}
	p := must(proof.Verify(t.Context(), d.signedBy(t, forger, keyID)))
	for _, err := range []error{p.CheckFingerprint(a.DID(), a.identity().Fingerprint()), p.CheckIdentity(t.Context(), a.identity())} {
		if !errors.Is(err, proof.ErrUnconfirmed) {
			t.Errorf("the forged exporter: %v", err)
		}
	}
}

func TestWhatIsPublishedNowShowsALaterTheft(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("honest", "", b)
	a.agree("forged", "", b.clone())
	b.rotate(flyway.RotateOptions{Stolen: true})
	check(a.shows("honest", proof.Agreed).CheckIdentity(t.Context(), b.identity()))
	if err := a.shows("forged", proof.Agreed).CheckIdentity(t.Context(), b.identity()); !errors.Is(err, proof.ErrUnconfirmed) || !strings.Contains(err.Error(), "stolen") {
		t.Errorf("the thief's signature: %v", err)
	}
}

// Whoever finds a key that b has ended can sign with it, and export a history that stops there.
func TestAnEndedKeyConfirmsOnlyWhatIsVouched(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("honest", "", b)
	finder := b.clone()
	b.rotate(flyway.RotateOptions{})
	a.agree("forged", "", finder)
	for _, exporter := range []group{a, finder} {
		check(exporter.shows("honest", proof.Agreed).CheckIdentity(t.Context(), b.identity()))
		p := exporter.shows("forged", proof.Agreed)
		if err := p.CheckIdentity(t.Context(), b.identity()); !errors.Is(err, proof.ErrUnconfirmed) || signerOf(p, b).Confirmed {
			t.Errorf("exported by %s: %v", exporter.DID(), err)
		}
	}

	// Nor does it help to go on from b's real history, with an entry that vouches for it.
	a.follow(b)
	d, forger, keyID := open(a.export("forged")), newSigner(), b.DID().String()+"#key-3"
	id := d.identity(b)
	parts, _ := id["vouchParts"].(map[string]any)
	list := must(keyring.NewList([]keyring.Digest{must(keyring.ParseDigest(a.digest("forged")))}, func(p keyring.Part, file []byte) error {
		parts[p.Digest.String()] = string(file)
		return nil
	}))
	history := must(must(keyring.Parse([]byte(fmt.Sprint(id["keyHistory"])))).Append(t.Context(), keyring.Change{
		At: time.Now(), Reason: keyring.Lost, Signer: forger, KeyID: keyID, Vouches: list,
	}))
	id["keyHistory"] = string(must(history.File(keyring.Pending{})))
	id["key"] = asJSON(history.Head().Key)
	p := must(proof.Verify(t.Context(), a.resign(d)))
	for _, err := range []error{p.CheckFingerprint(b.DID(), b.identity().Fingerprint()), p.CheckIdentity(t.Context(), b.identity())} {
		if signerOf(p, b).Standing != sign.Vouched || !errors.Is(err, proof.ErrUnconfirmed) {
			t.Errorf("it is %s: %v", signerOf(p, b).Standing, err)
		}
	}
}

// FuzzVerify also signs each input anew, to get past the exporter's signature.
func FuzzVerify(f *testing.F) {
	export, a, _ := closed(f)
	signer, keyID, want := a.signer(), a.identity().Key().ID, must(a.Agreement(f.Context(), "deal")).Terms.Digest()
	f.Add(export)
	f.Add([]byte(`{"schema":"flyway-export-v0","identities":[{"did":"did:web:a.example"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		inputs := [][]byte{data}
		if d := (document{}); json.Unmarshal(data, &d) == nil && d != nil {
			inputs = append(inputs, d.signedBy(t, signer, keyID))
		}
		for _, input := range inputs {
			p, err := proof.Verify(t.Context(), input)
			if err != nil && !errors.Is(err, proof.ErrInvalid) {
				t.Fatal(err)
			}
			// Each run makes new keys, so a valid input may be another run's.
			if err == nil && p.Terms.Digest() != want && p.Purpose != "The purpose of deal." {
				t.Fatalf("other terms verified: %s", p.Purpose)
			}
		}
	})
}
