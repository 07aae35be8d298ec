package scenarios_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

const peersFile = "flyway/peers.yaml"

// twoClones is two git clones of one murmuration, and its peers b and c. d and e are strangers.
type twoClones struct {
	*testing.T
	one, two   member
	b, c, d, e member
}

func newTwoClones(t *testing.T) *twoClones {
	t.Helper()
	testutil.Program(t, "git")
	o := &twoClones{T: t}
	opts := flyway.Options{Now: new(testutil.Clock).Now}
	for name, m := range map[string]*member{"b": &o.b, "c": &o.c, "d": &o.d, "e": &o.e} {
		p := profile(name)
		p.DID = must(flyway.ParseDID("did:web:" + name + ".example.com:build"))
		*m = create(t, p, opts)
	}
	opts.Dir = t.TempDir()
	testutil.WriteFiles(t, opts.Dir, map[string]string{".gitignore": "*.txt\n*.com\nbuild/\n*.json\n!/flyway/receipts/**\n"})
	o.one = create(t, profile("a"), opts)
	t.Cleanup(func() { testutil.Check(t, o.one.Close()) })
	acquaint(t, o.one, o.b, o.c)
	testutil.Git(t, o.one.Dir, "init", "--template=")
	return o
}

func (o *twoClones) commit(m member) {
	testutil.Git(o, m.Dir, "add", "--all")
	testutil.Git(o, m.Dir, "commit", "--allow-empty", "-m", "Work")
}

func (o *twoClones) clone() {
	o.commit(o.one)
	opts := o.one.Options
	opts.Dir = o.TempDir()
	testutil.Git(o, o.one.Dir, "clone", "--template=", ".", opts.Dir)
	o.two = member{must(flyway.Open(ctx, opts)), opts}
	o.Cleanup(func() { testutil.Check(o, o.two.Close()) })
	o.handKey(o.one, o.two)
}

func (o *twoClones) handKey(from, to member) {
	const name = "flyway/keys/source.key"
	testutil.Check(o, os.MkdirAll(filepath.Join(to.Dir, "flyway/keys"), 0o700))
	testutil.Check(o, os.WriteFile(filepath.Join(to.Dir, name), must(os.ReadFile(filepath.Join(from.Dir, name))), 0o600))
}

// merge pulls the first clone's work into the second, and requires these conflicts.
func (o *twoClones) merge(conflicts ...string) {
	o.Helper()
	o.commit(o.one)
	o.commit(o.two)
	pull := exec.CommandContext(ctx, "git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "pull", "--no-rebase", "--no-edit")
	pull.Dir, pull.Env = o.two.Dir, testutil.GitEnv()
	out, err := pull.CombinedOutput()
	if got := strings.Fields(testutil.Git(o, o.two.Dir, "diff", "--name-only", "--diff-filter=U")); !slices.Equal(got, conflicts) || (err != nil) != (len(got) > 0) {
		o.Fatalf("the conflicts are in %v, want %v\n%s", got, conflicts, out)
	}
}

// mend mends the second clone, and requires that these files are left for a person.
func (o *twoClones) mend(left ...string) {
	o.Helper()
	var got []string
	found := mendAfterDryRun(o.T, o.two.Options)
	for _, r := range found.Repairs {
		if !r.Mended {
			got = append(got, r.Path)
		}
	}
	if !slices.Equal(got, left) {
		o.Fatalf("mend left %v, want %v: %+v", got, left, found)
	}
	if len(left) == 0 {
		wantWhole(o.T, o.two)
	}
}

func (o *twoClones) wantPeers(want ...member) {
	o.Helper()
	got := must(o.two.Status(ctx)).Peers
	if len(got) != len(want) || slices.ContainsFunc(want, func(m member) bool {
		return !slices.ContainsFunc(got, func(p peers.Peer) bool { return p.DID == m.DID() && p.Key.Equal(must(m.Identity(ctx)).Key()) })
	}) {
		o.Fatalf("the peers are %+v", got)
	}
}

func (o *twoClones) both(do func(member)) { do(o.one); do(o.two) }

func recognizes(m, peer member) peers.Peer {
	return must(m.Recognize(ctx, must(peer.Identity(ctx)), nil)).Peer
}

// rekey rotates the key of a member that is in memory.
func rekey(m *member, seed string) {
	next := testutil.Signer(seed)
	must(m.Rotate(ctx, &flyway.RotateOptions{Next: next}))
	m.Signer = next
	m.Murmuration = must(flyway.Open(ctx, m.Options))
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			all[path] = string(must(os.ReadFile(path)))
		}
		return err
	}))
	return all
}

// mendAfterDryRun also requires that the dry run writes nothing, and says the same.
func mendAfterDryRun(t *testing.T, opts flyway.Options) *flyway.Mending {
	t.Helper()
	before := filesIn(t, opts.Dir)
	dry, err := flyway.Mend(ctx, opts, &flyway.MendOptions{DryRun: true})
	testutil.Check(t, err)
	if !maps.Equal(before, filesIn(t, opts.Dir)) {
		t.Fatal("the dry run wrote")
	}
	found, err := flyway.Mend(ctx, opts, nil)
	testutil.Check(t, err)
	if !slices.Equal(dry.Repairs, found.Repairs) {
		t.Fatalf("the dry run said %+v, and the real one %+v", dry, found)
	}
	after := filesIn(t, opts.Dir)
	kept := slices.Collect(maps.Values(after))
	for path, was := range before {
		named := slices.ContainsFunc(found.Repairs, func(r peers.Repair) bool { return r.Mended && filepath.Join(opts.Dir, r.Path) == path })
		if after[path] != was && (!named || !slices.Contains(kept, was)) {
			t.Fatalf("mend changed %s, and did not say so or keep it", path)
		}
	}
	return found
}

// wantWhole requires that nothing is left to mend, or flagged.
func wantWhole(t *testing.T, m member) {
	t.Helper()
	if again := must(m.Mend(ctx, nil)); len(again.Repairs) > 0 {
		t.Fatalf("there is more to mend: %+v", again.Repairs)
	}
	for _, item := range must(m.Agenda(ctx, nil)) {
		if item.Kind == inbox.AgendaFlagged {
			t.Fatalf("the agenda has %+v", item)
		}
	}
	if issues := must(m.Status(ctx)).Issues; len(issues) > 0 {
		t.Fatalf("status has %v", issues)
	}
}

var (
	accept   = flyway.Response{Decision: flyway.Accept}
	handOver = &flyway.SendOptions{Via: transport.None()}
)

func TestWhatTwoClonesDoMerges(t *testing.T) {
	t.Parallel()
	for name, play := range map[string]func(*twoClones){
		"both recognize one peer": func(o *twoClones) {
			o.clone()
			first := recognizes(o.one, o.d)
			recognizes(o.two, o.d)
			recognizes(o.two, o.e)
			o.merge(peersFile)
			o.mend()
			o.wantPeers(o.b, o.c, o.d, o.e)
			if got := recognizes(o.two, o.d); !got.RecognizedAt.Equal(first.RecognizedAt) {
				o.Fatalf("the date is %v, want the earlier %v", got.RecognizedAt, first.RecognizedAt)
			}
		},
		"both follow one change of key": func(o *twoClones) {
			delivered(o.b.Tension(ctx, o.one.DID(), overrun, o.one.direct()))
			o.clone()
			rekey(&o.b, "b2")
			o.both(func(m member) { recognizes(m, o.b) })
			o.merge(peersFile)
			o.mend()
			o.wantPeers(o.b, o.c)
			o.two.next(o)
		},
		"one follows further than the other": func(o *twoClones) {
			delivered(o.b.Tension(ctx, o.one.DID(), overrun, o.one.direct()))
			o.clone()
			rekey(&o.b, "b2")
			recognizes(o.two, o.b)
			rekey(&o.b, "b3")
			recognizes(o.one, o.b)
			o.merge(peersFile)
			o.mend("flyway/peers/b.example.com/build/entity-statement.json")
			o.wantPeers(o.b, o.c)
			o.two.next(o)
			recognizes(o.two, o.b)
			o.mend()
		},
		"both withdraw from one peer": func(o *twoClones) {
			o.clone()
			o.both(func(m member) {
				delivered(o.b.Tension(ctx, m.DID(), overrun, m.direct()))
				must(m.Unrecognize(ctx, o.b.DID(), "Left from "+m.Dir))
			})
			o.merge()
			o.mend()
			o.wantPeers(o.c)
			if held := must(o.two.Status(ctx)).Held; held != 2 {
				o.Fatalf("%d signals are held, want each clone's", held)
			}
			recognizes(o.two, o.b)
			o.wantPeers(o.b, o.c)
		},
		"each withdraws from another peer": func(o *twoClones) {
			o.clone()
			must(o.one.Unrecognize(ctx, o.b.DID(), ""))
			must(o.two.Unrecognize(ctx, o.c.DID(), ""))
			o.merge(peersFile)
			o.mend()
			o.wantPeers()
		},
		"one withdraws and the other follows": func(o *twoClones) {
			o.clone()
			must(o.one.Unrecognize(ctx, o.b.DID(), ""))
			rekey(&o.b, "b2")
			recognizes(o.two, o.b)
			o.merge(peersFile)
			o.mend()
			o.wantPeers(o.c)
		},
		"both conclude one agreement": func(o *twoClones) {
			terms := finalTerms("three", o.one, o.b)
			terms.Agreement = must(agreement.New(testutil.Draft("three", o.one.DID(), o.b.DID(), o.c.DID())))
			must(o.one.ProposeToAll(ctx, []flyway.Recipient{{DID: o.b.DID(), Via: o.b.direct().Via}, {DID: o.c.DID(), Via: o.c.direct().Via}}, terms, nil))
			for _, peer := range []member{o.b, o.c} {
				delivered(peer.Respond(ctx, peer.next(o), accept, o.one.direct()))
			}
			o.clone()
			o.both(func(m member) { must(m.Conclude(ctx, "three", nil, handOver)) })
			o.merge()
			o.mend()
			if again := must(o.two.Conclude(ctx, "three", nil, handOver)); again.Created || len(testutil.Collect(o, o.two.Outbox(ctx, flyway.Filter{}))) != 6 {
				o.Fatal("concluding after the merge wrote more")
			}
		},
		"both accept one proposal and write its file": func(o *twoClones) {
			delivered(o.b.Propose(ctx, o.one.DID(), finalTerms("two", o.b, o.one), o.one.direct()))
			o.clone()
			o.both(func(m member) {
				delivered(m.Respond(ctx, m.next(o), accept, o.b.direct()))
				must(m.Conclude(ctx, "two", nil, nil))
			})
			// Each file has the date of its own accept, and the first release fixes its name.
			o.merge("flyway/agreements/two.yaml")
			o.mend()
			if ours, theirs := must(o.two.Conclude(ctx, "two", nil, nil)), must(o.b.Conclude(ctx, "two", nil, nil)); ours.SHA256 != theirs.SHA256 || ours.Created {
				o.Fatalf("we have %+v, and the peer %+v", ours.Materialized, theirs.Materialized)
			}
		},
		"both resend one signal, by different routes": func(o *twoClones) {
			signal := must(o.one.Tension(ctx, o.b.DID(), overrun, handOver)).Signal
			o.clone()
			delivered(o.one.Resend(ctx, signal, o.b.direct()))
			must(o.two.Resend(ctx, signal, o.c.direct())) // fails
			must(o.two.Tension(ctx, o.b.DID(), overrun, flyway.ViaDir(o.TempDir())))
			delivered(o.one.Tension(ctx, o.b.DID(), overrun, o.b.direct()))
			o.merge()
			o.mend()
			wantOutbox(o.T, o.two, map[transport.State]int{transport.Accepted: 2, transport.Recorded: 1})
		},
		"both use one idempotency key": func(o *twoClones) {
			o.clone()
			keyed := func(m member, key string) string {
				return delivered(m.Tension(ctx, o.b.DID(), overrun, &flyway.SendOptions{Via: o.b.direct().Via, IdempotencyKey: key})).ID()
			}
			theirs := keyed(o.one, "only one")
			o.both(func(m member) { keyed(m, "both") })
			o.merge()
			o.mend()
			if keyed(o.two, "both"); keyed(o.two, "only one") != theirs {
				o.Fatal("the other clone's key was not honoured")
			}
			wantOutbox(o.T, o.two, map[transport.State]int{transport.Accepted: 3})
		},
		"both dismiss one item": func(o *twoClones) {
			delivered(o.b.Exit(ctx, o.one.DID(), flyway.Exit{TargetType: "peer"}, o.one.direct()))
			o.clone()
			o.both(func(m member) { testutil.Check(o, m.Dismiss(ctx, must(m.Agenda(ctx, nil))[0].Key)) })
			o.merge()
			if items := must(o.two.Agenda(ctx, nil)); len(items) > 0 {
				o.Fatalf("the agenda has %+v", items)
			}
		},
		"one rotates while the other signs": func(o *twoClones) {
			delivered(o.one.Tension(ctx, o.b.DID(), overrun, o.b.direct()))
			o.clone()
			must(o.one.Rotate(ctx, nil))
			late := delivered(o.two.Tension(ctx, o.b.DID(), overrun, o.b.direct()))
			recognizes(o.two, o.d)
			must(o.two.Unrecognize(ctx, o.c.DID(), ""))
			o.merge(peersFile)
			o.handKey(o.one, o.two)
			archive := must(filepath.Glob(filepath.Join(o.two.Dir, "flyway/archive/peers/c.example.com/build/*")))[0]
			o.mend(peersFile, filepath.ToSlash(must(filepath.Rel(o.two.Dir, archive))), late.Path())
			must(o.two.Vouch(ctx, nil))
			o.mend()
			o.wantPeers(o.b, o.d)
		},
		"both rotate": func(o *twoClones) {
			o.clone()
			o.both(func(m member) { must(m.Rotate(ctx, nil)) })
			late := delivered(o.two.Tension(ctx, o.b.DID(), overrun, o.b.direct()))
			identity := []string{".well-known/did.json", "flyway/entity-statement.json", "flyway/key-history.json"}
			o.merge(append(identity, peersFile)...)
			o.mend("flyway/key-history.json")
			testutil.Git(o, o.two.Dir, append([]string{"checkout", "--theirs"}, identity...)...)
			o.handKey(o.one, o.two)
			o.mend(late.Path()) // no peer will ever know its key
			o.wantPeers(o.b, o.c)
		},
		"each writes a different part of one agreement": func(o *twoClones) {
			terms := finalTerms("four", o.one, o.b)
			terms.Agreement = must(agreement.New(testutil.Draft("four", o.one.DID(), o.b.DID(), o.c.DID(), o.d.DID())))
			must(o.one.ProposeToAll(ctx, []flyway.Recipient{{DID: o.b.DID(), Via: o.b.direct().Via}, {DID: o.c.DID(), Via: o.c.direct().Via}}, terms, nil))
			o.clone()
			for _, pair := range [][2]member{{o.one, o.b}, {o.two, o.c}} {
				sent := delivered(pair[1].Respond(ctx, pair[1].next(o), accept, pair[0].direct()))
				must(pair[0].Materialize(ctx, must(pair[0].Inbox().Get(ctx, sent.From(), sent.To(), sent.ID()))))
			}
			o.merge("flyway/agreements/four.yaml")
			o.mend()
			if signers := must(o.two.Agreement(ctx, "four")).Signers; len(signers) != 3 {
				o.Fatalf("the signers are %+v", signers)
			}
		},
		"git writes CRLF": func(o *twoClones) {
			must(o.one.Rotate(ctx, nil))
			o.clone()
			testutil.Git(o, o.two.Dir, "config", "core.autocrlf", "true")
			testutil.Git(o, o.two.Dir, "rm", "-r", ".")
			testutil.Git(o, o.two.Dir, "reset", "--hard")
			wantWhole(o.T, o.two)
			recognizes(o.one, o.d)
			recognizes(o.two, o.e)
			o.merge(peersFile)
			o.mend()
			o.wantPeers(o.b, o.c, o.d, o.e)
		},
		"joining two entries takes the key": func(o *twoClones) {
			o.clone()
			recognizes(o.one, o.d)
			rekey(&o.d, "d2")
			recognizes(o.two, o.d)
			o.merge(peersFile)
			testutil.Check(o, os.RemoveAll(filepath.Join(o.two.Dir, "flyway/keys")))
			if _, err := flyway.Mend(ctx, o.two.Options, nil); !errors.Is(err, flyway.ErrNoKey) {
				o.Fatalf("got %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(newTwoClones(t))
		})
	}
}
