package scenarios_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestASignerLeavesNoKeyOnDisk(t *testing.T) {
	a := create(t, profile("a"), flyway.Options{Dir: t.TempDir(), Signer: testutil.Signer("a")})
	defer func() { testutil.Check(t, a.Close()) }()
	converse(t, a, create(t, profile("b"), flyway.Options{}))
	_, err := os.Stat(filepath.Join(a.Dir, "flyway", "keys"))
	wantError(t, err, fs.ErrNotExist)
}

func TestPrintingTheOptionsDoesNotPrintTheKey(t *testing.T) {
	seed := strings.Trim(fmt.Sprintf("%d", testutil.Key("a").Seed()), "[]")
	if printed := fmt.Sprintf("%+v", flyway.Options{Signer: testutil.Signer("a")}); strings.Contains(printed, seed) {
		t.Error("the key is printed")
	}
}

// An agentSigner signs with an Ed25519 key in an ssh-agent.
type agentSigner struct {
	agent agent.Agent
	key   ssh.PublicKey
}

func (s agentSigner) Public() ed25519.PublicKey {
	return s.key.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey)
}

func (s agentSigner) Sign(_ context.Context, message []byte) ([]byte, error) {
	signature, err := s.agent.Sign(s.key, message)
	if err != nil {
		return nil, err
	}
	return signature.Blob, nil
}

func TestTheKeyCanBeInARealSSHAgent(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	process := exec.CommandContext(t.Context(), testutil.Program(t, "ssh-agent"), "-D", "-a", socket)
	testutil.Check(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	var conn net.Conn
	eventually(t, func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
		return err
	})
	defer func() { _ = conn.Close() }()
	client := agent.NewClient(conn)
	testutil.Check(t, client.Add(agent.AddedKey{PrivateKey: testutil.Key("in the agent")}))
	signer := agentSigner{client, must(ssh.ParsePublicKey(must(client.List())[0].Blob))}

	a, b := create(t, profile("a"), flyway.Options{Signer: signer}), create(t, profile("b"), flyway.Options{})
	converse(t, a, b)
	long := flyway.Proposal{Type: "project", Title: "Long", Body: strings.Repeat("More than a KMS would sign. ", 1000)}
	delivered(a.Propose(ctx, b.DID(), long, b.direct()))

	testutil.Check(t, client.RemoveAll())
	before := testutil.Snapshot(t, a.Store)
	if _, err := a.Tension(ctx, b.DID(), overrun, b.direct()); err == nil || !maps.Equal(before, testutil.Snapshot(t, a.Store)) {
		t.Fatalf("with the key gone, a send must fail and change nothing; got %v", err)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(20 * time.Millisecond)
	}
	testutil.Check(t, err)
}

func TestOpenAndInitRefuseWhatTheyCannotUse(t *testing.T) {
	empty := t.TempDir()
	_, err := flyway.Open(ctx, flyway.Options{Dir: empty})
	wantError(t, err, peers.ErrNoIdentity)
	_, err = flyway.Init(ctx, flyway.Options{Dir: empty}, flyway.Profile{DID: profile("a").DID})
	wantError(t, err, peers.ErrBadIdentity)
	if left := must(os.ReadDir(empty)); len(left) > 0 {
		t.Errorf("refusals left %v", left)
	}
	_, err = flyway.Init(ctx, flyway.Options{Store: store.NewMemory()}, profile("a"))
	wantError(t, err, flyway.ErrNoKey)

	a := inFolder(t, "a")
	_, err = flyway.Init(ctx, a.Options, profile("a"))
	wantError(t, err, peers.ErrInitialized)
	_, err = flyway.Open(ctx, flyway.Options{Dir: a.Dir, Signer: testutil.Signer("another")})
	wantError(t, err, peers.ErrWrongSigner)
}

func TestACloneWithoutTheKeyReadsButDoesNotSign(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	converse(t, a, b)
	keys := filepath.Join(a.Dir, "flyway", "keys")
	testutil.Check(t, os.RemoveAll(keys))
	if s := must(a.Status(ctx)); s.Verified != 1 || len(s.Peers) != 1 {
		t.Errorf("the status is %+v", s)
	}
	_, err := a.Tension(ctx, b.DID(), overrun, b.direct())
	wantError(t, err, flyway.ErrNoKey)
	_, err = flyway.Init(ctx, a.Options, profile("a"))
	wantError(t, err, peers.ErrInitialized)
	_, err = os.Stat(filepath.Join(keys, "source.key"))
	wantError(t, err, fs.ErrNotExist)
}

func TestANewKeyKeepsOurHistoryAndNeedsNewRecognition(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	converse(t, a, b)
	forced := profile("a")
	forced.Force = true
	testutil.Check(t, create(t, forced, a.Options).Close())
	if s := must(a.Status(ctx)); s.Verified != 1 || s.Outbox[transport.Accepted] != 1 || len(s.Issues) > 0 {
		t.Errorf("after a new key, the status is %+v", s)
	}
	_, err := b.Recognize(ctx, must(a.Identity(ctx)), nil)
	if change, ok := errors.AsType[*peers.KeyChange](err); !ok || change.Signals != 0 {
		t.Fatalf("got %v, want a change of key whose vouch list keeps the signal", err)
	}
	must(b.Recognize(ctx, must(a.Identity(ctx)), &flyway.RecognizeOptions{Force: true}))
	sent := delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	if b.next(t).ID() != sent.ID() {
		t.Error("the signal under the new key does not wait for an answer")
	}
}

func TestReplicasThatAnswerAtOnceSendOneResponse(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	subject := b.next(t)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			replica := must(flyway.Open(ctx, b.Options))
			defer func() { _ = replica.Close() }()
			if _, err := replica.Respond(ctx, subject, acknowledge, a.direct()); err != nil && !errors.Is(err, inbox.ErrAnswered) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantOutbox(t, b, map[transport.State]int{transport.Accepted: 1})
	if got := must(a.Status(ctx)).Verified; got != 1 {
		t.Errorf("%d responses arrived", got)
	}
}

func TestResendGoesToTheFolderOfTheFailedAttempt(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	obstacle := filepath.Join(b.Dir, "flyway", "inbox")
	testutil.Check(t, os.WriteFile(obstacle, nil, 0o644))
	sent := must(a.Tension(ctx, b.DID(), overrun, b.direct()))
	if sent.Err == nil || sent.Receipt.Delivered {
		t.Fatalf("the receipt is %+v", sent.Receipt)
	}
	wantOutbox(t, a, map[transport.State]int{transport.Recorded: 1})
	testutil.Check(t, os.Remove(obstacle))
	delivered(a.Resend(ctx, sent.Signal, nil))
	wantOutbox(t, a, map[transport.State]int{transport.Accepted: 1})
	_, err := b.Resend(ctx, b.next(t), a.direct())
	wantError(t, err, inbox.ErrNotAllowed)
}
