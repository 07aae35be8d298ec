package webhook

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

var errSlowBody = errors.New("the request's body did not arrive in time")

// readBody reads the request's body into its share, and returns the body's weight:
// see [weigh].
func (h *handler) readBody(ctx context.Context, w http.ResponseWriter, r *http.Request, s *share) (int, error) {
	if r.ContentLength > envelope.MaxSize {
		return 0, &http.MaxBytesError{Limit: envelope.MaxSize}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, h.BodyTimeout, errSlowBody)
	defer cancel()
	var weight int
	var err error
	interrupted := interruptible(ctx, http.NewResponseController(w).SetReadDeadline, func() {
		weight, err = readChunks(ctx, http.MaxBytesReader(w, r.Body, envelope.MaxSize), int(r.ContentLength), s)
	})
	if !interrupted && !errors.Is(err, errShed) {
		return weight, err
	}
	cause := context.Cause(ctx)
	// Close the connection, or the server would wait for the rest of the body before
	// it sends our reply.
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
	// A failed read makes the server cancel the request's context. The read's own
	// error then says more than "canceled" does.
	if err != nil && errors.Is(cause, context.Canceled) {
		return weight, err
	}
	return weight, cause
}

// readChunks reads a body into a share, and returns its weight. announced is the
// Content-Length, or -1.
//
// After the first, no chunk is larger than what has arrived so far. So a sender must
// send about as many bytes as it makes us allocate.
func readChunks(ctx context.Context, body io.Reader, announced int, s *share) (weight int, err error) {
	total := 0
	for err == nil {
		size := min(max(total, limits.FirstChunk), limits.Chunk)
		if announced >= total {
			size = min(size, announced-total+1) // one more, to find the end
		}
		if !s.grow(size) {
			return 0, errShed
		}
		chunk := make([]byte, size)
		filled := 0
		for filled < size && err == nil {
			if ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
			var n int
			n, err = body.Read(chunk[filled:])
			filled += n
		}
		s.keep(chunk[:filled])
		total += filled
		weight += weigh(chunk[:filled])
		if total >= limits.Unbroken && s.budget.crowded() {
			// A large body that has already arrived would be read in one go, with every later
			// request waiting behind it, only to be shed for the next. If large bodies take
			// turns, they meet the budget's limit together, and most are shed unread.
			runtime.Gosched()
		}
	}
	if errors.Is(err, io.EOF) {
		return weight, nil
	}
	return 0, err
}

// interruptible calls transfer, and cuts it short if ctx ends. It reports whether ctx
// ended, in which case the connection is of no more use.
//
// It cuts by setting a deadline in the past at that moment. Setting a deadline in
// advance could extend a shorter one that the server has set.
func interruptible(ctx context.Context, setDeadline func(time.Time) error, transfer func()) (interrupted bool) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(done)
		// This fails if middleware hides the connection. The server's deadlines still apply.
		_ = setDeadline(time.Unix(1, 0))
	})
	defer func() {
		interrupted = !stop()
		if interrupted {
			<-done
		}
	}()
	transfer()
	return false
}
