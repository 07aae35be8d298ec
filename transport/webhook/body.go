package webhook

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

var errSlowBody = errors.New("the request's body did not arrive in time")

// readBody reads the request's body into its share, and returns its weight.
func (h *handler) readBody(ctx context.Context, w http.ResponseWriter, r *http.Request, s *share) (weight int, err error) {
	if r.ContentLength > envelope.MaxSize {
		return 0, &http.MaxBytesError{Limit: envelope.MaxSize}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, h.BodyTimeout, errSlowBody)
	defer cancel()
	interrupted := interruptible(ctx, http.NewResponseController(w).SetReadDeadline, func() {
		weight, err = readChunks(ctx, http.MaxBytesReader(w, r.Body, envelope.MaxSize), int(r.ContentLength), s)
	})
	if cause := context.Cause(ctx); interrupted || errors.Is(err, errShed) {
		// Otherwise the server would wait for the rest of the body before it replies.
		if r.ProtoMajor == 1 {
			w.Header().Set("Connection", "close")
		}
		// A read that fails ends the request's context too, and says more.
		if err == nil || !errors.Is(cause, context.Canceled) {
			err = cause
		}
	}
	return weight, err
}

// readChunks sets aside no more at a time than has come already, so that a
// sender must send about as much as it makes us hold.
func readChunks(ctx context.Context, body io.Reader, announced int, s *share) (weight int, err error) {
	for total := 0; err == nil; {
		size := min(max(total, limits.FirstChunk), limits.Chunk)
		if announced >= total {
			size = min(size, announced-total+1) // one more, to find the end
		}
		if !s.grow(size) {
			return 0, errShed
		}
		chunk, filled := make([]byte, size), 0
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
	}
	if errors.Is(err, io.EOF) {
		return weight, nil
	}
	return 0, err
}

// interruptible calls transfer, and cuts it short if ctx ends, by setting a
// deadline that has passed. So a server's own deadline is never extended. It
// reports whether ctx ended, after which the connection is of no more use.
func interruptible(ctx context.Context, setDeadline func(time.Time) error, transfer func()) (interrupted bool) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(done)
		_ = setDeadline(time.Unix(1, 0)) // where middleware hides deadlines, the server's own apply
	})
	defer func() {
		if interrupted = !stop(); interrupted {
			<-done
		}
	}()
	transfer()
	return false
}
