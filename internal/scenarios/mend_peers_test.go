package scenarios_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestMendDropsNoPeerInSilence(t *testing.T) {
	t.Parallel()
	a, b, c := create(t, profile("a"), flyway.Options{}), create(t, profile("b"), flyway.Options{}), create(t, profile("c"), flyway.Options{})
	acquaint(t, a, b, c)
	entry := "- did: " + c.DID().String()
	testutil.Check(t, store.Put(ctx, a.Store, peersFile, []byte(strings.Replace(testutil.Snapshot(t, a.Store)[peersFile], "  "+entry, "\t"+entry, 1))))
	found := must(a.Mend(ctx, nil))
	if found.Left() != 1 || !strings.Contains(found.Repairs[0].Text, "flyway recognize "+c.DID().String()) {
		t.Fatalf("mend found %+v", found)
	}
}

// Git lines two files up by their text, so where a conflict cuts an entry depends on
// what each side did. Each pair of these histories is merged with markers, and with both sides kept.
func TestMendResolvesEveryMergeOfPeers(t *testing.T) {
	t.Parallel()
	program := testutil.Program(t, "git")
	opts := flyway.Options{Now: new(testutil.Clock).Now}
	members := map[byte]member{}
	for _, name := range "abcde" {
		members[byte(name)] = create(t, profile(string(name)), opts)
	}
	acquaint(t, members['a'], members['b'], members['c'])
	// A step recognizes a peer (+), does so with a note (*), withdraws (-), or rotates our key (!).
	histories := []string{"+d", "+e+d", "*d", "-b", "-b-c", "-c+d", "-b+e", "-c+c", "!a"}
	play := func(history string) member {
		m := members['a']
		m.Store = store.NewMemory()
		must(store.Copy(ctx, m.Store, members['a'].Store))
		m.Murmuration = must(flyway.Open(ctx, m.Options))
		for step := range slices.Chunk([]byte(history), 2) {
			switch peer := members[step[1]]; step[0] {
			case '-':
				must(m.Unrecognize(ctx, peer.DID(), ""))
			case '!':
				rekey(&m, "a2")
			default:
				must(m.Recognize(ctx, must(peer.Identity(ctx)), &flyway.RecognizeOptions{Note: map[byte]string{'*': "Met\n\nin person."}[step[0]]}))
			}
		}
		return m
	}
	dir, base := t.TempDir(), testutil.Snapshot(t, members['a'].Store)
	for i, first := range histories {
		for _, second := range histories[:min(i+1, len(histories)-1)] {
			one, two := play(first), play(second)
			ours, theirs := testutil.Snapshot(t, one.Store), testutil.Snapshot(t, two.Store)
			want := map[flyway.DID]time.Time{}
			for _, p := range slices.Concat(must(one.Status(ctx)).Peers, must(two.Status(ctx)).Peers) {
				if at, ok := want[p.DID]; !ok || p.RecognizedAt.Before(at) {
					want[p.DID] = p.RecognizedAt
				}
			}
			for name, peer := range members {
				// A withdrawal that the same clone undid is over.
				if slices.ContainsFunc([]string{first, second}, func(h string) bool {
					return strings.Contains(h, "-"+string(name)) && !strings.Contains(h, "+"+string(name))
				}) {
					delete(want, peer.DID())
				}
			}
			testutil.WriteFiles(t, dir, map[string]string{"ours": ours[peersFile], "base": base[peersFile], "theirs": theirs[peersFile]})
			for _, style := range []string{"--diff3", "--union"} {
				merge := exec.CommandContext(ctx, program, "merge-file", "-p", style, "ours", "base", "theirs")
				merge.Dir, merge.Env = dir, testutil.GitEnv()
				merged, _ := merge.Output() // it exits with the number of conflicts
				m := one
				m.Store = store.NewMemory()
				for _, files := range []map[string]string{theirs, ours, {peersFile: string(merged)}} {
					for name, data := range files {
						testutil.Check(t, store.Put(ctx, m.Store, name, []byte(data)))
					}
				}
				found, err := flyway.Mend(ctx, m.Options, nil)
				testutil.Check(t, err)
				m.Murmuration = must(flyway.Open(ctx, m.Options))
				must(m.Vouch(ctx, nil))
				got := map[flyway.DID]time.Time{}
				for _, p := range must(m.Status(ctx)).Peers {
					got[p.DID] = p.RecognizedAt
				}
				if !maps.EqualFunc(got, want, time.Time.Equal) || first != "!a" && found.Left() > 0 {
					t.Errorf("%s and %s, %s: the peers are %v, want %v; mend found %+v", first, second, style, got, want, found.Repairs)
				}
			}
		}
	}
}

func TestMendKeepsTheSideOfAForkThatAPersonForced(t *testing.T) {
	o := newTwoClones(t)
	o.clone()
	forkOf := func(opts flyway.RotateOptions, key string) *peers.Identity {
		m := o.b
		m.Store, opts.Next = store.NewMemory(), testutil.Signer(key)
		must(store.Copy(ctx, m.Store, o.b.Store))
		m.Murmuration = must(flyway.Open(ctx, m.Options))
		must(m.Rotate(ctx, &opts))
		return must(m.Identity(ctx))
	}
	owner, thief := forkOf(flyway.RotateOptions{Stolen: true, Lost: true}, "owner"), forkOf(flyway.RotateOptions{}, "thief")
	must(o.one.Recognize(ctx, owner, &flyway.RecognizeOptions{Force: true}))
	must(o.two.Recognize(ctx, thief, nil))
	o.merge(peersFile)

	found := must(flyway.Mend(ctx, o.two.Options, nil))
	kept := must(o.two.KeyHistory(ctx, o.b.DID()))
	if !slices.ContainsFunc(found.Repairs, func(r peers.Repair) bool { return strings.Contains(r.Text, "rival keys") }) || kept[len(kept)-1].Reason != "stolen" {
		t.Errorf("mend found %+v, and kept %+v", found.Repairs, kept)
	}
}
