package record_test

import (
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/record"
)

func TestNamesThatLookAlikeHaveOneSkeleton(t *testing.T) {
	for _, name := range []string{"Project_ID", "projectld", "pr0ject id", "\u0440r\u043ejectId", "ｐrojectId", "project\u200b\u3164Id"} {
		if got := record.Skeleton(name); got != record.Skeleton("projectId") {
			t.Errorf("%+q gives %+q", name, got)
		}
	}
	if got := record.Skeleton("期限 2"); got != "期限2" {
		t.Errorf("letters with no Latin twin give %q", got)
	}
}
