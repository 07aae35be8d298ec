package testutil

import (
	"context"
	"path"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Forgery is a signal's tree, open to any change.
type Forgery struct{ jsonv.Object }

// ForgeryOf returns the tree of a signal.
func ForgeryOf(s *inbox.Signal) Forgery {
	tree, _ := Must(codec.ParseJSON(Must(s.MarshalJSON()), envelope.MaxSize)).(jsonv.Object)
	return Forgery{tree}
}

// Set changes the value at a path such as "body/effect".
func (f Forgery) Set(at string, value any) Forgery {
	key, rest, deeper := strings.Cut(at, "/")
	if deeper {
		inner, _ := f.Value(key).(jsonv.Object)
		value = Forgery{inner}.Set(rest, value).Object
	}
	return Forgery{f.With(key, value)}
}

// Drop removes the value at a path.
func (f Forgery) Drop(at string) Forgery {
	key, rest, deeper := strings.Cut(at, "/")
	if !deeper {
		return Forgery{f.Without(key)}
	}
	inner, _ := f.Value(key).(jsonv.Object)
	return f.Set(key, Forgery{inner}.Drop(rest).Object)
}

// Leaves returns the path of each text in the tree.
func (f Forgery) Leaves(under string) []string {
	var all []string
	for _, m := range f.Object {
		switch v := m.Value.(type) {
		case jsonv.Object:
			all = append(all, Forgery{v}.Leaves(path.Join(under, m.Key))...)
		case string:
			all = append(all, path.Join(under, m.Key))
		}
	}
	return all
}

// File keeps the signature as it is.
func (f Forgery) File() []byte { return codec.YAML(f.Object) }

// SignedBy signs the tree anew, whatever rules it breaks.
func (f Forgery) SignedBy(p *Party) []byte {
	block := Must(sign.Sign(context.Background(), p.Signer, p.DID.String()+"#key-1",
		sign.Domain("flyway-v1:"+f.Text("kind")), jsonv.Marshal(f.Without("signature"))))
	return f.Set("signature", record.Block(block).Object()).File()
}
