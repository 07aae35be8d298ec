package gitrun

import (
	"bytes"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A cappedBuffer refuses writes beyond a limit, which makes git stop.
type cappedBuffer struct {
	data bytes.Buffer
	full bool
}

func (c *cappedBuffer) Write(p []byte) (int, error) {
	if c.full || c.data.Len()+len(p) > limits.GitOutput {
		c.full = true
		return 0, errors.New("too much output")
	}
	return c.data.Write(p)
}

// A tailBuffer keeps only the end of what is written, which is where git says why it failed.
type tailBuffer struct {
	data []byte
	cut  bool
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if extra := len(t.data) - limits.GitCause; extra > 0 {
		t.data = t.data[extra:]
		t.cut = true
	}
	return len(p), nil
}

// String leaves out the first word if the start was cut off. That word may be the end
// of a secret, which [sanitize] would not recognize.
func (t *tailBuffer) String() string {
	if !t.cut {
		return string(t.data)
	}
	start := max(bytes.IndexAny(t.data, " \n"), 0)
	return string(t.data[start:])
}
