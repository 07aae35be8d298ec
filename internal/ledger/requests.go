package ledger

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// This file is about a request for lost signals, first on the side that asks and then on the side
// that answers. It serves where the asker cannot read a copy of the peer's repository.

// An Asking is how far we have got in asking a peer for what we have lost.
type Asking struct {
	// Comparison has what the peer's latest answer names, and we still lack.
	Comparison
	// Waiting is our latest request, if that is recent and has no answer yet.
	Waiting *gate.Signal
	// Next is the request to send otherwise.
	Next *envelope.Request
	// last is the answer to our latest request, if asking again would bring nothing more.
	last *gate.Signal
}

// Ask works out where our asking of a recognized peer stands.
func Ask(ctx context.Context, r *records.Records, peer did.DID) (*Asking, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	here, err := readExchange(ctx, v, peer, v.Store(), false)
	if err != nil {
		return nil, err
	}
	a := &Asking{Next: here.nextRequest()}
	a.Reconciliation = inbox.Reconciliation{Peer: peer, Differences: []inbox.Difference{}}
	answered := here.answers(here.redelivery)
	if here.request != nil && !answered && v.Now().Sub(here.request.SentAt).Abs() < limits.RequestPatience {
		a.Waiting = here.request
	}
	if here.redelivery == nil {
		return a, nil
	}
	body := noticeIn(here.redelivery).Redelivery
	if err := a.findOurs(ctx, v, here, body); err != nil {
		return nil, err
	}
	complete := !body.More
	for _, id := range body.Again {
		if here.theirs[id].digest == "" {
			const detail = "the peer meant to deliver it again, but it has not arrived, or we refused it"
			a.Differences = append(a.Differences, inbox.Difference{Kind: inbox.WeLack, ID: id, From: peer, Detail: detail})
			complete = false
		}
	}
	if !answered {
		return a, nil
	}
	if complete {
		a.AnsweredAt = here.redelivery.SentAt
	}
	// If a whole round has brought nothing, we refuse what is left, as we do the answers to signals
	// of ours that we leave with the peer. Asking again would then never end.
	stalled := slices.Equal(a.Next.Holds, noticeIn(here.request).Request.Holds)
	// An answer that has lain for long may be from before a loss, as one that was in the backup is.
	// Our request's date serves too, in case the peer's clock is wrong.
	isFresh := func(s *gate.Signal) bool { return v.Now().Sub(s.SentAt).Abs() < limits.AnswerFresh }
	if (complete || stalled) && (isFresh(here.redelivery) || isFresh(here.request)) {
		a.last = here.redelivery
	}
	return a, nil
}

// Finish reports whether asking is over. An answer shows that only once, so
// that a later loss leads to a new request. The note of that goes into git, and so into backups.
func (a *Asking) Finish(ctx context.Context, r *records.Records) (done bool, _ error) {
	if a.last == nil {
		return false, nil
	}
	key := ReminderKey(string(inbox.AgendaReconcile), a.Peer.String(), a.last.ID)
	if used, err := records.Exists(ctx, r.Store(), layout.Dismissed(key)); used || err != nil {
		a.AnsweredAt = time.Time{}
		return false, err
	}
	a.Stalled = a.AnsweredAt.IsZero()
	return true, Dismiss(ctx, r, key)
}

// findOurs adds the signals of ours that an answer has, and we lack.
func (a *Asking) findOurs(ctx context.Context, v records.View, here *exchange, body *envelope.Redelivery) error {
	lacked := func(id string) *inbox.Difference {
		if here.ours[id].digest != "" {
			return nil
		}
		a.Differences = append(a.Differences, inbox.Difference{Kind: inbox.WeLack, ID: id, From: v.Gate.Us})
		return &a.Differences[len(a.Differences)-1]
	}
	for _, data := range body.Yours {
		verdict, err := v.Gate.Judge(ctx, layout.Outbox, gate.Record{Data: data})
		if err != nil {
			return err
		}
		if verdict.Env == nil {
			continue
		}
		if d := lacked(verdict.Env.Header().ID); d != nil {
			if err := a.judgeLost(ctx, v, d, data); err != nil {
				return err
			}
		}
	}
	for _, id := range body.Withheld {
		if d := lacked(id); d != nil {
			d.Detail = "it is too large for an answer, or the peer has no private way to reach us; " +
				"reconcile with a copy of its repository"
		}
	}
	return nil
}

// nextRequest names the signals that we hold or, if there are too many, the latest of them.
func (e *exchange) nextRequest() *envelope.Request {
	all := slices.AppendSeq(slices.Collect(maps.Values(e.ours)), maps.Values(e.theirs))
	all = slices.DeleteFunc(all, func(c recordCopy) bool { return c.digest == "" })
	slices.SortFunc(all, oldestFirst)
	r := &envelope.Request{}
	if over := len(all) - limits.RequestDigests; over > 0 {
		r.Since, all = all[over-1].sentAt.Add(time.Millisecond), all[over:]
	}
	for _, c := range all {
		r.Holds = append(r.Holds, c.digest[:limits.ShortDigest])
	}
	return r
}

func oldestFirst(a, b recordCopy) int {
	return cmp.Or(a.sentAt.Compare(b.sentAt), strings.Compare(a.path, b.path))
}

// isLive reports whether a request of this date is still to be answered.
func isLive(sentAt, now time.Time) bool { return now.Sub(sentAt).Abs() < limits.RequestLife }

func isPeersRequest(j records.Judged) bool {
	return j.Refusal == nil && !j.Signal.Ours() && noticeIn(j.Signal).Request != nil
}

// requestAnsweredBy returns the path of the peer's request that a file answers, or "".
func requestAnsweredBy(j records.Judged) string {
	if j.Signal == nil || !j.Signal.Ours() || noticeIn(j.Signal).Redelivery == nil {
		return ""
	}
	return layout.Inbox.Signal(j.Signal.To, j.Signal.Refs.InReplyTo)
}

// latestRequests returns one unanswered request of each peer, so that a peer which sends
// many cannot make every pass read them all.
func latestRequests(tx *index.Tx, now time.Time) (refs []index.Ref) {
	latest := map[string]string{}
	for _, ref := range tx.Marked(askedSet, func(sentAt time.Time) bool { return isLive(sentAt, now) }) {
		name := tx.Record(ref).Name
		latest[path.Dir(name)] = max(latest[path.Dir(name)], name)
	}
	for _, name := range latest {
		refs = append(refs, index.RefOf(name))
	}
	return refs
}

// Requests returns the header of each peer's latest request that we have yet to answer.
func Requests(ctx context.Context, r *records.Records) ([]envelope.Header, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	open := map[string]envelope.Header{}
	see := func(j records.Judged) {
		if isPeersRequest(j) && isLive(j.Signal.SentAt, v.Now()) {
			open[j.Path] = j.Signal.Header
		}
		delete(open, requestAnsweredBy(j)) // the outbox is read after the inbox
	}
	if _, err := (&reader{view: v, see: see}).readSelected(ctx, Selection{set: askedSet}); err != nil {
		return nil, err
	}
	latest := map[did.DID]envelope.Header{}
	for _, name := range slices.Sorted(maps.Keys(open)) {
		latest[open[name].From] = open[name]
	}
	return slices.Collect(maps.Values(latest)), nil
}

// Redelivery returns the answer to a peer's request. It names only signals that we have sent to
// that peer, and encloses only the peer's own, and those only if mayEnclose is set.
func Redelivery(
	ctx context.Context, v records.View, request envelope.Header, mayEnclose bool,
) (*envelope.Redelivery, error) {
	peer := request.From
	signal, err := records.Valid(v.Gate.Load(ctx, layout.Inbox, peer, request.ID, envelope.KindNotice))
	if err != nil {
		return nil, err
	}
	asked := cmp.Or(noticeIn(signal).Request, &envelope.Request{})
	here, err := readExchange(ctx, v, peer, v.Store(), false)
	if err != nil {
		return nil, err
	}
	again, err := here.toDeliverAgain(ctx, peer, asked)
	if err != nil {
		return nil, err
	}
	answer, room := &envelope.Redelivery{}, limits.AnswerBytes
	for _, c := range again {
		if room -= c.size; room < 0 || len(answer.Again) == limits.AnswerSignals {
			answer.More = true
			break
		}
		answer.Again = append(answer.Again, layout.ID(c.path))
	}
	room = limits.AnswerEnclosed
	for _, c := range lackedBy(asked, here.theirs) {
		switch {
		case !mayEnclose || c.size > limits.AnswerEnclosed:
			if len(answer.Withheld) < limits.AnswerSignals {
				answer.Withheld = append(answer.Withheld, layout.ID(c.path))
			}
		case c.size > room || len(answer.Yours) == limits.AnswerSignals:
			answer.More = true
		default:
			data, err := v.Store().Get(ctx, c.path, c.size)
			if err != nil {
				return nil, err
			}
			answer.Yours, room = append(answer.Yours, data), room-c.size
		}
	}
	return answer, nil
}

// toDeliverAgain returns the signals that we have sent to a peer, and that its request does not name.
// One answer has limited room and time. So endings come first, and what the peer may well refuse last.
func (e *exchange) toDeliverAgain(ctx context.Context, peer did.DID, asked *envelope.Request) ([]recordCopy, error) {
	lacksSubject := map[string]bool{}
	for _, c := range lackedBy(asked, e.theirs) {
		lacksSubject[layout.ID(c.path)] = true
	}
	var endings, others, doubtful []recordCopy
	for _, c := range lackedBy(asked, e.ours) {
		id := layout.ID(c.path)
		r, err := sendersReceipt(ctx, e.store, peer, id)
		switch {
		case err != nil:
			return nil, err
		case !c.valid || !c.wasSent(r, e.repliedTo[layout.Outbox][id]):
			// A reply alone is not enough, since the asker can reply to an id that it has only heard of.
		case lacksSubject[c.answers], r.Code != "" && !c.ends:
			doubtful = append(doubtful, c)
		case c.ends:
			endings = append(endings, c)
		default:
			others = append(others, c)
		}
	}
	return slices.Concat(endings, others, doubtful), nil
}

// lackedBy returns, oldest first, the signals that a request does not name.
func lackedBy(r *envelope.Request, signals map[string]recordCopy) (lacked []recordCopy) {
	holds := slices.Sorted(slices.Values(r.Holds))
	for _, c := range signals {
		if c.digest == "" || c.sentAt.Before(r.Since) {
			continue
		}
		if _, held := slices.BinarySearch(holds, c.digest[:limits.ShortDigest]); !held {
			lacked = append(lacked, c)
		}
	}
	slices.SortFunc(lacked, oldestFirst)
	return lacked
}
