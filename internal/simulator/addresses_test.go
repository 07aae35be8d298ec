package simulator

import (
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// moveHouse gives a party a new git URL. Nobody follows it there, since the simulator has no
// git. Its notices still cross all else that happens, and must change no state.
func (w *world) moveHouse() {
	p := pick(w, w.honest())
	if p.thief != nil {
		return
	}
	w.settleRotation(p.main)
	p.address = fmt.Sprintf("https://example.org/%d/%d", w.now.Unix(), len(w.signatures))
	w.t.Logf("%v moves to %s", p, p.address)
	p.told = nil
	for _, notice := range must(p.main.Move(ctx, p.address)).Told {
		p.told = append(p.told, notice.Signal.To())
	}
	p.main.changed = true
}

// moveAnywhere announces an address that may be meant for the shell, in a notice that also names terms.
func (w *world) moveAnywhere(l letter) {
	address := pick(w, []string{"https://example.org/elsewhere", "x; rm -r .", "--force", "$(id)", ""})
	body := object{"address": address, "revision": pick(w, []any{1, 1 << 40, -1, "2"}), "termsDigest": w.termsOf(w.read(l.data)).digest}
	w.sendAsLiar(pick(w, w.honest()).did.String(), "notice", body, nil)
}

// checkMovesAreKnown requires that no agenda has any address but a plain one, and that of an
// honest party's moves it has the latest that it was told of.
func (w *world) checkMovesAreKnown() {
	for _, p := range w.honest() {
		shown := map[flyway.DID]string{}
		for _, item := range must(p.main.Agenda(ctx, nil)) {
			if item.Kind != inbox.AgendaMoved {
				continue
			}
			if shown[item.Peer] != "" || !strings.HasPrefix(item.Action, "flyway recognize https://example.org/") {
				w.t.Fatalf("%v has on its agenda: %+v", p, item)
			}
			shown[item.Peer] = item.GitURL
		}
		for _, peer := range w.honest() {
			if !slices.Contains(peer.told, p.did) || !w.holdsMoveOf(p, peer) {
				continue
			}
			w.reached["a move"] = true
			if shown[peer.did] != peer.address {
				w.t.Fatalf("%v has moved to %s, but %v shows %q", peer, peer.address, p, shown[peer.did])
			}
		}
	}
}

// holdsMoveOf reports whether a party has a valid notice of a peer's latest move. A change
// of key in another clone, or a time without recognition, may have left it none.
func (w *world) holdsMoveOf(p, peer *party) bool {
	for result, err := range p.main.Check(ctx, flyway.Filter{Peer: peer.did}) {
		testutil.Check(w.t, err)
		if result.Refusal != nil {
			continue
		}
		if notice, ok := result.Signal.Body().(envelope.Notice); ok && notice.Address == peer.address {
			return true
		}
	}
	return false
}
