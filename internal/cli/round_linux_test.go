package cli

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// killGitIn kills each git that works in a folder, as a power cut or a container's end would.
func killGitIn(dir string) {
	for _, link := range testutil.Must(filepath.Glob("/proc/[0-9]*/cwd")) {
		process := filepath.Dir(link)
		cwd, _ := os.Readlink(link)
		name, _ := os.ReadFile(process + "/comm")
		if cwd == dir && string(name) == "git\n" {
			_ = syscall.Kill(testutil.Must(strconv.Atoi(filepath.Base(process))), syscall.SIGKILL)
		}
	}
}

// threeGroups returns groups that have met, and pushed that.
func threeGroups(t *testing.T) (a, b, c group) {
	t.Parallel()
	root := testutil.Must(filepath.EvalSymlinks(t.TempDir()))
	a, b, c = newGroup(t, root, "a"), newGroup(t, root, "b"), newGroup(t, root, "c")
	meet(a, b, c)
	a.syncs()
	return a, b, c
}

// allSigned leaves the accepts of new terms on offer at the proposer's origin, so that its next round concludes.
func allSigned(id string, proposer group, others ...group) {
	proposer.proposes(id, "Sweeps.", others...)
	proposer.syncs()
	for _, g := range others {
		g.runs("receive --branches")
		asked := g.agenda(inbox.AgendaAnswer)
		i := slices.IndexFunc(asked, func(item inbox.AgendaItem) bool { return item.Title == "Charter" })
		g.runs("respond " + asked[i].ID + " accept")
	}
}

// hasEachOnce requires that a bare origin has exactly these signals, and as many proposals as are given, in one folder.
func (g group) hasEachOnce(folder string, ids []string, proposals int) {
	g.t.Helper()
	kinds := map[string]int{}
	for _, name := range g.published(folder) {
		kind := regexp.MustCompile(`(?m)^kind: (\w+)`).FindStringSubmatch(g.host("show", "main:"+name))[1]
		if kinds[kind]++; kind == "tension" && !slices.Contains(ids, strings.TrimSuffix(path.Base(name), ".yaml")) {
			g.t.Errorf("%s was never sent", name)
		}
	}
	if kinds["tension"] != len(ids) || kinds["proposal"] != proposals {
		g.t.Errorf("%s has %v in %s; want %d tensions and %d proposals", g.name, kinds, folder, len(ids), proposals)
	}
}

func TestARoundThatIsKilledAtAnyMomentIsFinishedByTheNext(t *testing.T) {
	a, b, c := threeGroups(t)
	colleague := a.secondClone()
	a.write(map[string]string{"staged.txt": "Mine."})
	a.git("add", "staged.txt")
	kills := testutil.Size(6, 50)
	if testing.Short() {
		kills = 3
	}
	var toA, toC []string
	var whole time.Duration
	killed, agreements := 0, 0
	for turn := 0; killed < kills; turn++ {
		// Each round has something to pull, to merge, to receive and to push, and some to conclude.
		colleague.commits(map[string]string{"README": strings.Repeat(fmt.Sprintln(turn), 9999), fmt.Sprint("doc", turn): "1"})
		colleague.git("pull", "--rebase")
		colleague.git("push")
		toC = append(toC, colleague.raises(c))
		colleague.syncs()
		if turn%5 == 0 {
			agreements++
			allSigned(fmt.Sprint("terms-", turn), a, b, c)
		}
		toA, toC = append(toA, b.raises(a)), append(toC, a.raises(c))

		cmd, start := a.command("sync --git"), time.Now()
		testutil.Check(t, cmd.Start())
		if whole == 0 {
			testutil.Check(t, cmd.Wait())
			whole = time.Since(start)
			continue
		}
		timer := time.AfterFunc(rand.N(whole), func() {
			_ = cmd.Process.Kill()
			if turn%2 == 0 {
				killGitIn(a.dir)
			}
		})
		if cmd.Wait() != nil {
			killed++
		}
		timer.Stop()
		a.syncs()
		if status := a.git("status", "--porcelain"); status != "A  staged.txt" || len(a.otherRefs()) > 0 {
			t.Fatalf("after a kill, the origin has %q, and the clone:\n%s", a.otherRefs(), status)
		}
	}
	a.git("fsck")
	a.runs("check")
	a.hasEachOnce("flyway/inbox/b.example", toA, 0)
	a.hasEachOnce("flyway/outbox/c.example", toC, 2*agreements) // each has a proposal and a conclusion
}

func TestTwoClonesThatRaceLoseNothingAndSendNothingTwice(t *testing.T) {
	a, b, c := threeGroups(t)
	second := a.secondClone()
	races := testutil.Size(3, 20)
	if testing.Short() {
		races = 1
	}
	var toA, toC []string
	agreements := 0
	for race := range races {
		if race%2 == 0 {
			agreements++
			allSigned(fmt.Sprint("terms-", race), a, b, c)
		}
		toA, toC = append(toA, b.raises(a)), append(toC, a.raises(c), second.raises(c))
		var racers sync.WaitGroup
		for _, clone := range []group{a, second} {
			racers.Go(func() {
				if out, err := clone.command("sync --git").CombinedOutput(); err != nil || bytes.Contains(out, []byte("warning")) {
					t.Errorf("%v\n%s", err, out)
				}
			})
		}
		racers.Wait()
		if len(a.otherRefs()) > 0 {
			t.Fatalf("the origin has %q", a.otherRefs())
		}
	}
	a.hasEachOnce("flyway/inbox/b.example", toA, 0)
	a.hasEachOnce("flyway/outbox/c.example", toC, 2*agreements)
	c.syncs()
	c.hasEachOnce("flyway/inbox/a.example", toC, 2*agreements)
}

// The kills of the test above seldom fall within the instant in which git writes files.
func TestACheckoutThatWasCutShortIsFinished(t *testing.T) {
	a, b := twoGroups(t)
	a.commits(map[string]string{"1.txt": "old\n", "2.txt": "old\n", "3.txt": "old\n"})
	a.git("push")
	colleague := a.secondClone()
	long := strings.Repeat("new\n", 2000)
	colleague.commits(map[string]string{"1.txt": "new\n", "2.txt": long, "3.txt": "new\n", "4.txt": "new\n"})
	colleague.git("push")
	root := t.TempDir()
	colleague.runs("recognize " + newGroup(t, root, "c").dir)
	colleague.raises(b)
	colleague.syncs()

	// This git leaves one file written, one torn and one removed, and then takes flyway with it.
	killer := a
	bin := filepath.Dir(testutil.Script(t, t.TempDir(), "git",
		`case "$*" in *--dry-run*) ;; *"read-tree -m -u"*)`,
		`echo new >1.txt; yes new | head -c 4096 >2.txt; rm 3.txt; : >flyway/peers.yaml; : >.git/HEAD.lock; kill -9 $PPID; exit 1;; esac`,
		`exec `+testutil.Program(t, "git")+` "$@"`))
	killer.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	killer.gets(-1, "sync --git")

	// What a person has shortened since is not taken for torn.
	a.write(map[string]string{"1.txt": "ne"})
	a.gets(exitFailed, "sync --git", `changed "1.txt", and so have you`)
	if got := a.read("1.txt"); got != "ne" {
		t.Errorf("the person's file holds %q", got)
	}
	a.write(map[string]string{"1.txt": "new\n"})
	a.syncs()
	a.isSettled()
	a.runs("status", "Peers: 2", "1 offered")
	if got := a.read("1.txt") + a.read("2.txt") + a.read("3.txt") + a.read("4.txt"); got != strings.Repeat("new\n", 3)+long {
		t.Errorf("the files hold %q", got)
	}
}
